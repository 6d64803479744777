"""Durable messages: saved with the change that they report, and kept until they are acknowledged."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import trio
from google.protobuf.message import Message

from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.events import Happened
from overlay.delivery.gate import Gate
from overlay.delivery.live import Live
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.allowance import Allowance
from overlay.wire.cards import split_address
from overlay.wire.envelope import digest
from overlay.wire.errors import Refused, Unreachable, WireError, Withheld
from overlay.wire.records import M
from overlay.wire.rules import TABLE
from overlay.wire.schema.core_pb2 import Ack, Deposit, Receipt
from recsys.errors import UserError

_AT_ONCE = 64
_LONGEST_WAIT = 3600
_REMAIL_SECONDS = 6 * 3600  # a mailbox may have dropped it

# Called, inside the transaction that empties the row, with the recipient's refusal if there was one.
Settled = Callable[[str, M, Refused | None], None]


@dataclass(frozen=True, slots=True)
class _Row:
    """A row of `outbox`.

    If the recipient holds a higher version than ours, that is saved as `outbid`, and the message goes again
    above it. `reissues` is how many more times that may happen.
    """

    id: int
    recipient: str
    kind: str
    subject: str
    body: bytes | None
    reissues: int
    outbid: int


@dataclass(slots=True)
class _SendTask:
    """The state of the task that sends one recipient's messages."""

    wake: trio.Event = field(default_factory=trio.Event)
    absent: bool = False


def stop_reissuing(db: Database) -> None:
    """For a database from a backup. Newer messages may have gone since, and these must not outbid them."""
    db.write("UPDATE outbox SET reissues = 0, mailed = NULL")


def unsent_mail(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM outbox WHERE mailed IS NULL"))


class Outbox:
    def __init__(self, context: Context, gate: Gate, directory: Directory, live: Live) -> None:
        self._context, self._db = context, context.db
        self._gate, self._directory, self._live = gate, directory, live
        self._composers: dict[str, Callable[[str], Message]] = {}
        self._settled: dict[str, Settled[Any]] = {}
        self._tasks: dict[str, _SendTask] = {}
        self._turns = trio.CapacityLimiter(_AT_ONCE)
        # One change can start a task for every friend at once. They are paced, so that the command which made
        # it need not wait behind them all.
        self._pace = Allowance(1000, 16)
        self._started = False
        self._attempts = 0
        gate.handle(Receipt, self._take_receipt)

    def send(self, peers: str | Iterable[str], message: Message, subject: str = "") -> None:
        """Queue `message`, in the open transaction if there is one, and give it a version if it has none.

        It replaces any waiting message of the same kind and `subject` for the same peer.
        """
        with self._db.transaction():
            stamped: Any = message
            stamped.version = stamped.version or self._context.next_version()
            self._queue(peers, type(message), subject, message.SerializeToString())

    def send_fresh(self, peers: str | Iterable[str], kind: type[Message]) -> None:
        """Queue a message that is composed for each peer only as it leaves."""
        self._queue(peers, kind, "", None)

    def send_once(self, peer: str, receipt: Receipt, token: bytes) -> None:
        """One try, with nothing saved. If it fails, the message that it answers comes again."""

        async def attempt() -> None:
            try:
                await self._live.request(peer, receipt, Ack)
            except Unreachable:
                await self._leave(peer, receipt, receipt.digest.hex(), token)
            finally:
                self._attempts -= 1

        if self._attempts < _AT_ONCE:
            self._attempts += 1
            receipt.version = self._context.next_version()
            self._context.spawn(attempt)

    async def leave(self, peer: str, message: Message, subject: str, turn: int) -> bool:
        """Leave a mailable message in one of the peer's mailboxes, which `turn` picks. Nothing is saved.

        Says whether one took it. Raises `Unreachable` if none answers.
        """
        return await self._leave(peer, message, subject, self._directory.token(peer), turn)

    def composes(self, kind: type[M], compose: Callable[[str], M]) -> None:
        self._composers[kind.__name__] = compose

    def on_settled(self, kind: type[M], settled: Settled[M]) -> None:
        self._settled[kind.__name__] = settled

    def cancel(self, peer: str, *kinds: type[Message]) -> None:
        rows = [(peer, kind.__name__) for kind in kinds]
        self._db.write_many("DELETE FROM outbox WHERE recipient = ? AND kind = ?", rows)

    def holds(self, peer: str, kind: type[Message], subject: str = "") -> bool:
        sql = "SELECT 1 FROM outbox WHERE recipient = ? AND kind = ? AND subject = ?"
        return bool(self._db.value(sql, peer, kind.__name__, subject))

    @property
    def sending(self) -> bool:
        """Whether a message is on its way to someone who may be there to take it."""
        return any(not task.absent for task in self._tasks.values()) and bool(self.untaken())

    def untaken(self) -> int:
        """Messages that neither their recipient nor a mailbox has taken."""
        return unsent_mail(self._db)

    def __len__(self) -> int:
        """Messages that their recipient has not acknowledged."""
        return int(self._db.value("SELECT count(*) FROM outbox"))

    def start(self) -> None:
        self._started = True
        self.retry()

    def retry(self) -> None:
        """Try every waiting message now."""
        self._wake(self._db.column("SELECT DISTINCT recipient FROM outbox"))

    def heard_from(self, peer: str) -> None:
        if (task := self._tasks.get(peer)) and task.absent:
            task.absent = False
            task.wake.set()

    def _queue(
        self, peers: str | Iterable[str], kind: type[Message], subject: str, body: bytes | None
    ) -> None:
        if not TABLE[kind.__name__].durable:
            raise TypeError(f"{kind.__name__} is not a durable message")
        recipients = [peers] if isinstance(peers, str) else list(peers)
        with self._db.transaction():
            self._db.write_many(
                "INSERT OR REPLACE INTO outbox (recipient, kind, subject, body) VALUES (?, ?, ?, ?)",
                [(peer, kind.__name__, subject, body) for peer in recipients],
            )
            self._db.after_commit(lambda: self._wake(recipients))

    def _wake(self, peers: Iterable[str]) -> None:
        for peer in peers if self._started else ():
            if peer in self._tasks:
                self._tasks[peer].wake.set()
            else:
                self._tasks[peer] = _SendTask()
                self._context.spawn(self._send_until_empty, peer, self._tasks[peer])

    async def _send_until_empty(self, peer: str, task: _SendTask) -> None:
        """One task per recipient, for as long as anything waits for it."""
        wait = 1.0
        while True:
            await self._pace.spend()
            task.wake = trio.Event()
            with self._context.contained("delivering"):
                async with self._turns:
                    await self._deliver(peer, task)
            if not self._db.value("SELECT 1 FROM outbox WHERE recipient = ?", peer):
                del self._tasks[peer]
                return
            with trio.move_on_after(wait) as waiting:
                await task.wake.wait()
            # Each try costs a dial and a DHT lookup, and whoever collects their mail gets in touch anyway.
            unmailed = self._db.value("SELECT 1 FROM outbox WHERE recipient = ? AND mailed IS NULL", peer)
            wait = min(wait * (2 if unmailed else 8), _LONGEST_WAIT) if waiting.cancelled_caught else 1.0

    async def _deliver(self, peer: str, task: _SendTask) -> None:
        try:
            while row := self._first("recipient = ?", peer):
                await self._hand_over(row)
            task.absent = False
        except Unreachable:
            task.absent = True
            due = "recipient = ? AND id > ? AND (mailed IS NULL OR abs(mailed - ?) > ?)"
            last = 0
            with suppress(Unreachable):
                while row := self._first(due, peer, last, self._context.clock(), _REMAIL_SECONDS):
                    last = row.id
                    await self._mail(row)
            self._context.emit(Happened.ABSENT, peer)

    def _first(self, condition: str, *values: object) -> _Row | None:
        row = self._db.row(
            f"""SELECT id, recipient, kind, subject, body, reissues, outbid FROM outbox
                WHERE {condition} ORDER BY id LIMIT 1""",
            *values,
        )
        return _Row(*row) if row else None

    def _message(self, row: _Row) -> Any:
        if row.body is None:
            message: Any = self._composers[row.kind](row.recipient)
            message.version = self._context.next_version()
        else:
            message = TABLE[row.kind].message.FromString(row.body)
        message.version = max(message.version, row.outbid + 1)
        return message

    async def _hand_over(self, row: _Row) -> None:
        message = self._message(row)
        try:
            ack = await self._live.request(row.recipient, message, Ack)
        except Withheld:
            self._remove(row)  # no longer ours to send: the friendship ended, say
        except Refused as refusal:
            if refusal.passing:
                raise
            self._settle(row, message, 0, refusal)
        else:
            self._settle(row, message, ack.version, None)

    async def _mail(self, row: _Row) -> None:
        peer, message = row.recipient, self._message(row)
        try:
            self._gate.check_outbound(peer, message)
        except WireError:
            self._remove(row)
            return
        if not await self._leave(peer, message, row.subject, self._directory.token(peer)):
            return
        if isinstance(message, Receipt):
            self._remove(row)  # if it is lost, the message that it answers comes again
        else:
            mailed = digest(row.kind, message.SerializeToString())
            self._db.write(
                "UPDATE outbox SET mailed = ?, digest = ? WHERE id = ?", self._context.clock(), mailed, row.id
            )

    async def _leave(
        self, peer: str, message: Message, subject: str, token: bytes | None, turn: int | None = None
    ) -> bool:
        """Says whether any of the peer's mailboxes took it. With a `turn`, one is enough."""
        card, rule = self._directory.card(peer), TABLE[type(message).__name__]
        if not (card and token and card.mailboxes and (key := self._directory.box_key(peer))):
            return False
        slot = self._context.identity.derive(f"slot/{self._context.device}/{peer}/{rule.kind}/{subject}")[:16]
        deposit = Deposit(token=token, slot=slot, envelope=self._live.seal(peer, key, rule, message))
        taken: list[bool] = []
        async with trio.open_nursery() as nursery:
            for place in range(count := len(card.mailboxes)):
                if turn is None:
                    nursery.start_soon(self._deposit, card.mailboxes[place], deposit, taken)
                elif not any(taken):
                    await self._deposit(card.mailboxes[(turn + place) % count], deposit, taken)
        if not taken:
            raise Unreachable("No mailbox answered.")
        return any(taken)

    async def _deposit(self, mailbox: str, deposit: Deposit, taken: list[bool]) -> None:
        server, address = split_address(mailbox)
        try:
            await self._live.request(server, deposit, Ack, via=address)
            taken.append(True)
        except Refused:
            taken.append(False)
        except UserError:
            pass

    def _take_receipt(self, peer: str, receipt: Receipt) -> None:
        if row := self._first("recipient = ? AND digest = ?", peer, receipt.digest):
            error = receipt.error
            refusal = Refused(error.code, error.reason[: limits.MAX_REASON]) if error.code else None
            self._settle(row, row.body and self._message(row), receipt.held, refusal)

    def _settle(self, row: _Row, message: Any, held: int, refusal: Refused | None) -> None:
        """Act on an acknowledgement or a refusal. `held` is the version that the recipient says it has.

        `message` is None for one from `send_fresh` that was acknowledged by mail.
        """
        # Losing this to a power cut only sends the message again.
        with self._db.transaction(durable=False):
            if (message.version if message else 0) < held < limits.MAX_VERSION and row.reissues:
                # We were restored from a backup, or our clock went back: what we said last must still win.
                self._db.write(
                    """UPDATE outbox SET outbid = ?, reissues = reissues - 1, mailed = NULL, digest = NULL
                       WHERE id = ?""",
                    held, row.id,
                )  # fmt: skip
                self._db.after_commit(lambda: self._wake([row.recipient]))
            # If the row has gone, a newer message took its place while this one travelled.
            elif self._remove(row) and (settled := self._settled.get(row.kind)):
                settled(row.recipient, message or TABLE[row.kind].message(), refusal)

    def _remove(self, row: _Row) -> bool:
        with self._db.transaction(durable=False):
            return bool(self._db.write("DELETE FROM outbox WHERE id = ?", row.id))
