"""The records and files that a server holds for its accounts: measuring, evicting and asking again.

A space takes its account's room. Anyone can write in a public space, so there a visitor's records take the
room of the visitor's own account, or are a guest's.
"""

from collections import Counter
from collections.abc import Iterator

from overlay.delivery.context import Context
from overlay.delivery.mailbox import Mailbox
from overlay.delivery.room import account_quota
from overlay.history import ranges
from overlay.history.files import Files
from overlay.history.needs import Needs
from overlay.history.store import Held, Store
from overlay.history.watchers import Watchers
from overlay.wire import limits
from overlay.wire.kinds import Sort

_TENDING_SECONDS = 3600
_WRITERS = "writers JOIN spaces ON spaces.n = writers.space"
_VISITOR = f"(sort = {Sort.PUBLIC:d} AND person != owner)"
# What the operator reads is theirs, and is never evicted.
_EVICTABLE = "account != '' AND NOT readable"


class Hosted:
    def __init__(
        self, context: Context, mailbox: Mailbox, store: Store, files: Files, needs: Needs, watchers: Watchers
    ) -> None:
        self._db, self._accounts, self._room = context.db, mailbox.accounts, mailbox.room
        self._store, self._files, self._needs, self._watchers = store, files, needs, watchers
        self._short: set[bytes] = set()  # the spaces that lack files because we had no room for them
        self._room.add(self)
        self._room.borrower = self
        context.every(_TENDING_SECONDS, self._tend, first=60)

    def records(self, account: str) -> int:
        """The bytes of the records that an account pays for."""
        total = f"SELECT total(bytes) FROM {_WRITERS} WHERE account != ''"
        own, elsewhere = (
            f"{total} AND account = ?1 AND NOT {_VISITOR}",
            f"{total} AND person = ?1 AND {_VISITOR}",
        )
        return int(self._db.value(f"SELECT ({own}) + ({elsewhere})", account))

    def guests(self, held: Held) -> int:
        """The bytes that guests have written in a public space."""
        used = self._store.used(held)
        return sum(used[person] for person in self._accounts.guests(used) - {held.space.owner})

    def past_share(self, account: str) -> int:
        """By how many bytes an account's records and files exceed its share. Negative if they do not."""
        return self.records(account) + self._files.hosted(account) - account_quota()

    def refused_file(self, held: Held) -> None:
        self._short.add(held.space.id)

    def evict_files(self, account: str) -> Iterator[None]:
        """The oldest go first. Each becomes a need, so that a holder brings it back once there is room."""
        while dropped := self._files.drop_hosted(account):
            if held := self._store.find(dropped[0]):
                for file in dropped[1]:
                    self._needs.add(held, file)
                self._short.add(held.space.id)
            yield

    # The methods by which `delivery.room.Room` measures and evicts

    def surplus(self, paid: dict[str, int]) -> dict[str, int]:
        large = (payer for payer, size in paid.items() if size > account_quota())
        past = {payer: min(self.past_share(payer), self._files.hosted(payer)) for payer in large}
        return {payer: size for payer, size in past.items() if size > 0}

    def evict_surplus(self, payer: str) -> Iterator[None]:
        """Evict files beyond an account's share.

        We ask for one again only when a reader wants it, or each that came back would evict the next.
        """
        while self.past_share(payer) > 0 and self._files.drop_hosted(payer):
            yield

    def by_payer(self) -> dict[str, int]:
        paid = Counter(self._files.hosted_by_account())
        sql = f"""SELECT iif({_VISITOR}, person, account), sum(bytes) FROM {_WRITERS}
                  WHERE {_EVICTABLE} GROUP BY 1"""
        paid.update(dict(self._db.rows(sql)))
        return {payer: paid[payer] for payer in paid.keys() - self._accounts.guests(paid)}

    def by_host(self) -> dict[str, int]:
        rows = self._db.rows(
            f"SELECT account, person, bytes FROM {_WRITERS} WHERE {_EVICTABLE} AND {_VISITOR}"
        )
        guests, left = self._accounts.guests({person for _, person, _ in rows}), Counter[str]()
        for host, person, size in rows:
            if person in guests:
                left[host] += size
        return left

    def evict(self, payer: str) -> Iterator[None]:
        """Files first, then replies in others' public spaces, and then whole spaces, the largest first."""
        yield from self.evict_files(payer)
        for held, _ in self._visitors("person = ?", payer):
            self._drop_visitor(held, payer)
            yield
        sql = f"""SELECT id FROM {_WRITERS} WHERE account = ? AND {_EVICTABLE}
                  GROUP BY spaces.n ORDER BY sum(bytes) DESC"""
        for held in filter(None, map(self._store.find, self._db.column(sql, payer))):
            self._files.erase(held)
            self._needs.drop(held)
            self._store.drop(held)
            self._tell(held)
            yield

    def evict_guests(self, host: str) -> Iterator[None]:
        for held, person in self._visitors("account = ?", host):
            if self._accounts.guests([person]):
                self._drop_visitor(held, person)
                yield

    def _visitors(self, condition: str, value: str) -> list[tuple[Held, str]]:
        sql = f"""SELECT id, person FROM {_WRITERS}
                  WHERE {condition} AND {_EVICTABLE} AND {_VISITOR} ORDER BY bytes DESC"""
        rows = self._db.rows(sql, value)
        return [(held, person) for space, person in rows if (held := self._store.find(space))]

    def _drop_visitor(self, held: Held, person: str) -> None:
        writer = self._store.writer(held, person)
        positions = self._db.column("DELETE FROM records WHERE writer = ? RETURNING position", writer)
        self._db.write("DELETE FROM writers WHERE n = ?", writer)
        del held.writers[person]
        held.signers.pop(person, None)
        ranges.refresh(self._store, held, positions)
        self._tell(held)

    def _tell(self, held: Held) -> None:
        self._db.after_commit(lambda: self._watchers.changed(held))

    def _tend(self) -> None:
        """Keep alive the accounts whose spaces are watched, and ask again for files if there is room."""
        rows = self._db.rows("SELECT id, account FROM spaces WHERE account != ''")
        self._accounts.visit({account for space, account in rows if self._watchers.is_watched(space)})
        for space in list(self._short):
            if (held := self._store.find(space)) is None or self._ask_again(held):
                self._short.remove(space)

    def _ask_again(self, held: Held) -> bool:
        """A holder answers each need once, so needs get new numbers when there is room. False until then."""
        room = min(self._room.free(), account_quota() - self.records(held.account))
        if room < limits.MAX_PICTURE:
            return False
        with self._db.transaction(durable=False):
            self._needs.renew_files(held)
            self._tell(held)
        return True
