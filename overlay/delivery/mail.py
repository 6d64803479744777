"""Our side of mail: choosing two mailboxes, collecting from them, and moving on when one dies."""

import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable

import trio

from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.events import Happened
from overlay.delivery.gate import Gate
from overlay.delivery.live import Live
from overlay.delivery.outbox import Outbox
from overlay.delivery.servers import Servers
from overlay.delivery.unread import UnreadMail
from overlay.store.database import StorageError
from overlay.wire import limits
from overlay.wire.cards import split_address
from overlay.wire.envelope import device_of, digest
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.frames import describe
from overlay.wire.rules import TABLE
from overlay.wire.rules.core import CONTACT, MAILBOX
from overlay.wire.schema.core_pb2 import Ack, Collect, Letter, Mail, Receipt

_POLL_SECONDS = 300
_RETRY_SECONDS = 10
_SYNC_SECONDS = 10
_PATIENCE = 3  # failed collections in a row before we move on
_FORMER = 4  # mailboxes that we have left, and still empty
_MAX_BATCHES = 1024  # a full mailbox takes fewer
_UNINVITED = "You have no mailbox: the server admits by invitation only. Accept an invite from a member."
_CROWDED = "You have no mailbox: the server has none free. Messages reach you only while you are online."


class MailClient:
    def __init__(
        self, context: Context, gate: Gate, directory: Directory, live: Live, outbox: Outbox, servers: Servers
    ) -> None:
        self._context, self._gate, self._directory = context, gate, directory
        self._live, self._outbox, self._servers = live, outbox, servers
        self._trying: set[str] = set()
        self._turn, self._unread = trio.Lock(), UnreadMail(context.db, gate)
        self._due = trio.Event()
        self.failures: Counter[str] = Counter()
        self.mailboxes: list[str] = json.loads(context.db.setting("mailboxes", "[]"))
        self._left: dict[str, float] = json.loads(context.db.setting("former_mailboxes", "{}"))
        self._vouchers = [bytes.fromhex(each) for each in json.loads(context.db.setting("vouchers", "[]"))]
        self._refusals: dict[str, int] = {}  # the code with which each server last denied us a mailbox
        # `History` replaces this with its own sync, which this layer may not import.
        self.sync: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint
        gate.resolve(MAILBOX, lambda peer, message: peer in self._trying or peer in self.server_ids())
        context.events.on(lambda event: self._due.set(), Happened.SERVERS)

    def server_ids(self) -> list[str]:
        return [split_address(mailbox)[0] for mailbox in self.mailboxes]

    def add_voucher(self, token: bytes) -> None:
        """Keep an invite's token, which opens a mailbox on the inviter's servers if those ask for one."""
        if token and len(token) <= limits.MAX_CARD and token not in self._vouchers:
            self._vouchers = [token, *self._vouchers][: limits.MAX_VOUCHERS]
            self._context.db.set_setting("vouchers", json.dumps([each.hex() for each in self._vouchers]))
            if self._refusals:
                self._due.set()

    @property
    def problem(self) -> str:
        """Why no server holds our mail, in one line for the user. Empty unless one has turned us away."""
        if not self._refusals or any(not self.failures[server] for server in self.server_ids()):
            return ""
        if Code.BAD_INVITE in self._refusals.values():
            return _UNINVITED
        return _CROWDED

    async def read_unread(self) -> None:
        """Letters whose kinds an earlier release did not know."""
        for number, envelope in self._unread.readable():
            await self._take(envelope)
            self._unread.remove(number)

    async def poll(self) -> None:
        while True:
            failing = any(0 < self.failures[server] < _PATIENCE for server in self.server_ids())
            with trio.move_on_after(_RETRY_SECONDS if failing else _POLL_SECONDS):
                await self._due.wait()
            self._due = trio.Event()
            with self._context.contained("collecting"):
                await self.collect()

    async def collect(self) -> None:
        """Empty our mailboxes, and fill any vacancy among them."""
        async with self._turn:
            # A server that has moved keeps its place under its new address.
            live = {split_address(address)[0]: address for address in self._servers.live}
            current = [live.get(split_address(mailbox)[0], mailbox) for mailbox in self.mailboxes]
            async with trio.open_nursery() as nursery:
                for mailbox in [*current, *(live[server] for server in self.former() if server in live)]:
                    nursery.start_soon(self._visit, mailbox)
            good = [box for box in current if self.failures[split_address(box)[0]] < _PATIENCE]
            for server in sorted(
                live.keys() - {self._context.device, *self.server_ids()}, key=self._preference
            ):
                if len(good) < limits.MAILBOXES and await self._visit(live[server]):
                    good.append(live[server])
            # A mailbox that does not answer is kept until another can replace it, since our own connection
            # may be at fault.
            chosen = [*good, *(box for box in current if box not in good)][: limits.MAILBOXES]
            if set(chosen) != set(self.mailboxes):
                self._move_to(chosen)
            self._tell_problem()

    def _tell_problem(self) -> None:
        """Tell the user that no server gives us a mailbox: once, and not again after each restart."""
        db, problem = self._context.db, self.problem
        settled = problem or any(not self.failures[server] for server in self.server_ids())
        if settled and problem != db.setting("turned_away", ""):
            db.set_setting("turned_away", problem)
            if problem:
                self._context.emit(Happened.TURNED_AWAY, min(self._refusals), problem)

    def _move_to(self, chosen: list[str]) -> None:
        before, after = set(self.server_ids()), {split_address(box)[0] for box in chosen}
        left = self._left | dict.fromkeys(before, self._context.clock())
        latest = sorted(left.keys() - after, key=left.__getitem__)[-_FORMER:]
        left = {server: left[server] for server in latest}
        with self._context.db.transaction():
            self._context.db.set_setting("mailboxes", json.dumps(chosen))
            self._context.db.set_setting("former_mailboxes", json.dumps(left))
        self.mailboxes, self._left = chosen, left
        self._context.emit(Happened.MAILBOXES)

    def former(self) -> list[str]:
        """Other servers that may hold mail for us, and that we therefore empty too.

        A server that we left may come back with old mail, or get more from a friend who holds our old card.
        """
        oldest = self._context.clock() - limits.MAIL_SECONDS
        former = [server for server, left in self._left.items() if left > oldest]
        # Friends go by the latest card of ours, which may be that of a device that chose other mailboxes.
        cards = self._directory.device_cards(self._context.me)
        theirs = [split_address(mailbox)[0] for card in cards for mailbox in card.mailboxes]
        ours = {self._context.device, *self.server_ids()}
        return [server for server in dict.fromkeys([*former, *theirs]) if server not in ours]

    def _preference(self, server: str) -> bytes:
        """Differs from peer to peer, which spreads owners evenly over servers."""
        return hashlib.sha256((self._context.me + server).encode()).digest()

    async def _visit(self, mailbox: str) -> bool:
        server, address = split_address(mailbox)
        self._trying.add(server)
        try:
            collect = Collect()
            for _ in range(_MAX_BATCHES):
                mail = await self._request(server, address, collect)
                collect = await self._take_batch(mail)
                if not mail.items:
                    break
        except (Unreachable, Refused) as error:
            if isinstance(error, Refused) and error.code in (Code.BAD_INVITE, Code.QUOTA):
                self._refusals[server] = error.code
            self.failures[server] += 1
            if self.failures[server] == 1:
                self._servers.rejoin()
            return False
        finally:
            self._trying.discard(server)
        del self.failures[server]
        self._refusals.pop(server, None)
        return True

    async def _request(self, server: str, address: str, collect: Collect) -> Mail:
        """Vouchers show who invited us, so only a server that demands one sees them."""
        try:
            return await self._live.request(server, collect, Mail, via=address)
        except Refused as refusal:
            if refusal.code != Code.BAD_INVITE or not self._vouchers:
                raise
        return await self._live.request(server, Collect(vouchers=self._vouchers), Mail, via=address)

    async def _take_batch(self, mail: Mail) -> Collect:
        """Read the letters, and return the `Collect` that confirms them.

        A letter may arrive before the roster that makes its sender a friend. So one that the gate forbids is
        tried again after a sync.
        """
        collect, early = Collect(), list[bytes]()
        for item in mail.items[: limits.MAIL_BATCH]:
            if not await self._take(item.envelope, early):
                collect.revoke.append(item.id)
            collect.done.append(item.id)
            await trio.lowlevel.checkpoint()
        if early:
            with trio.move_on_after(_SYNC_SECONDS):
                await self.sync()
        for envelope in early:
            await self._take(envelope)
            await trio.lowlevel.checkpoint()
        return collect

    async def _take(self, envelope: bytes, early: list[bytes] | None = None) -> bool:
        """Read one letter. Returns False if its sender is blocked, whose token should then stop working."""
        try:
            letter = self._gate.open_mail(envelope)
            if self._gate.is_blocked(letter.sender):
                return False
            mailable = letter.kind in TABLE and TABLE[letter.kind].mailable
            if not mailable:
                self._directory.learn(letter.card, letter.sender)
            self._gate.check_device(device_of(letter), letter.sender)
        except Violation:
            return True
        if letter.kind not in TABLE and self._unread.keep(letter, envelope):
            return True
        receipt = Receipt(digest=digest(letter.kind, letter.body))
        try:
            ack = await self._gate.admit(letter, None)
            receipt.held = ack.version if isinstance(ack, Ack) else 0
        except Violation as error:
            if error.passing:
                return True
            if error.code == Code.FORBIDDEN and early is not None:
                early.append(envelope)
                return True
            receipt.error.CopyFrom(describe(error))
        except StorageError:
            raise  # the mail stays where it is until the disk has room
        except Exception:
            with self._context.contained("reading mail"):
                raise  # only to be logged: one letter must not hold up all those behind it
            return True
        if letter.kind != "Receipt" and not mailable:
            self._acknowledge(letter, receipt)
        return True

    def _acknowledge(self, letter: Letter, receipt: Receipt) -> None:
        peer = letter.sender
        # Anyone with a copy of an invite can mail us under any number of ids, so none of those gets a row.
        if not self._directory.remembers(peer):
            return self._outbox.send_once(peer, receipt, letter.token[: limits.MAX_CARD])
        if not self._gate.holds(peer, CONTACT) and len(self._outbox) > 10_000:
            return
        try:
            self._directory.keep(peer, letter.token)
        except Violation:
            return
        with self._context.db.transaction(durable=False):
            self._outbox.send(peer, receipt, receipt.digest.hex())
