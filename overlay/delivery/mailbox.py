"""A server's side of mail: it holds sealed envelopes for their owners, and can read none."""

from overlay.delivery.context import Context
from overlay.delivery.gate import Gate
from overlay.wire import limits
from overlay.wire.cards import open_token
from overlay.wire.errors import Code, Violation
from overlay.wire.records import check_size, content_id, parse
from overlay.wire.rules.core import DEPOSITOR
from overlay.wire.schema.core_pb2 import Collect, Deposit, Mail, Signed, Token

_ITEM_OVERHEAD = 512  # so that a quota also bounds the number of items


class Mailbox:
    def __init__(self, context: Context, gate: Gate) -> None:
        self._context, self._db = context, context.db
        self.fates = dict.fromkeys(("deposited", "refused", "collected", "expired"), 0)  # since the start
        gate.resolve(DEPOSITOR, self._may_deposit)
        gate.handle(Deposit, self._deposit)
        gate.handle(Collect, self._collect)
        context.every(3600, self._expire, first=60)

    def usage(self) -> dict[str, int]:
        """Totals, which say nothing of any one person."""
        owners = self._db.value("SELECT count(*) FROM mailboxes")
        items, size = self._db.row("SELECT count(*), total(size) FROM mail")
        return {"owners": owners, "items": items, "mail_bytes": int(size)}

    def is_owner(self, peer: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM mailboxes WHERE owner = ?", peer))

    def _may_deposit(self, peer: str, deposit: Deposit) -> bool:
        try:
            token = open_token(deposit.token)
        except Violation:
            return False
        revoked = "SELECT 1 FROM revoked WHERE owner = ? AND token = ?"
        return (
            token.holder in ("", peer)
            and self.is_owner(token.owner)
            and not self._db.value(revoked, token.owner, _read_token(deposit)[1])
        )

    def _deposit(self, peer: str, deposit: Deposit) -> None:
        envelope, (owner, token) = deposit.envelope, _read_token(deposit)
        check_size("envelope", envelope, limits.MAX_MAIL)
        check_size("slot", deposit.slot, limits.MAX_SLOT)
        if not self.has_room(owner, peer, len(envelope)):
            self.fates["refused"] += 1
            raise Violation(Code.QUOTA, "this server is full")
        with self._db.transaction():
            self._db.write(
                "INSERT OR REPLACE INTO mail VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                owner, token, deposit.slot, len(envelope) + _ITEM_OVERHEAD, self._context.clock(), envelope,
            )  # fmt: skip
            everyone, this = self._db.row(
                "SELECT total(size), total(size * (token = ?)) FROM mail WHERE owner = ?", token, owner
            )
            if this > limits.TOKEN_QUOTA or everyone > limits.MAILBOX_QUOTA:
                self.fates["refused"] += 1
                raise Violation(Code.QUOTA, "the mailbox is full")
        self.fates["deposited"] += 1

    def _collect(self, owner: str, collect: Collect) -> Mail:
        if len(collect.done) > limits.MAIL_BATCH or len(collect.revoke) > limits.MAIL_BATCH:
            raise Violation(Code.TOO_LARGE, f"at most {limits.MAIL_BATCH} items at a time")
        now = self._context.clock()
        renewed = self._db.value("SELECT renewed FROM mailboxes WHERE owner = ?", owner)
        if renewed is None and self._db.value("SELECT count(*) FROM mailboxes") >= limits.MAX_MAILBOX_OWNERS:
            raise Violation(Code.QUOTA, "this server has no free mailbox")
        if renewed is None or abs(now - renewed) > 3600:
            self._db.write("INSERT OR REPLACE INTO mailboxes VALUES (?, ?)", owner, now)
        if collect.done or collect.revoke:
            with self._db.transaction(durable=False):
                self._db.write_many(
                    """INSERT OR REPLACE INTO revoked
                       SELECT owner, token, ? FROM mail WHERE owner = ? AND id = ?""",
                    [(now + limits.DAY, owner, _row_id(item)) for item in collect.revoke],
                )
                sql = "DELETE FROM mail WHERE owner = ? AND id = ?"
                self.fates["collected"] += sum(self._db.write(sql, owner, _row_id(i)) for i in collect.done)
        mail, room = Mail(), limits.MAX_MAIL + _ITEM_OVERHEAD
        for item, size in self._db.rows(
            "SELECT id, size FROM mail WHERE owner = ? ORDER BY id LIMIT ?", owner, limits.MAIL_BATCH
        ):
            if (room := room - size) < 0:
                break
            mail.items.add(id=item, envelope=self._db.value("SELECT envelope FROM mail WHERE id = ?", item))
        return mail

    def has_room(self, account: str, giver: str, size: int) -> bool:
        """Whether `size` more bytes from `giver` may be stored on `account`."""
        pages = self._db.value("PRAGMA page_count") - self._db.value("PRAGMA freelist_count")
        return bool(pages * self._db.value("PRAGMA page_size") + size <= limits.SERVER_QUOTA)

    def _expire(self) -> None:
        now = self._context.clock()
        with self._db.transaction():
            self._db.write("DELETE FROM revoked WHERE until < ?", now)
            oldest = now - limits.MAIL_SECONDS
            self.fates["expired"] += self._db.write("DELETE FROM mail WHERE arrived < ?", oldest)
            self._db.write("DELETE FROM mailboxes WHERE renewed < ?", now - 6 * limits.MAIL_SECONDS)


def _read_token(deposit: Deposit) -> tuple[str, str]:
    """Its owner and its id. The id covers only the signed bytes, so that padding gives no second quota."""
    body = parse(Signed, deposit.token).body
    return parse(Token, body).owner, content_id(body)


def _row_id(item: int) -> int:
    return min(item, limits.MAX_VERSION)  # SQLite's integers are signed
