"""A holder's side of a sync: take what is given, then say where the two still differ."""

from collections.abc import Callable

from overlay.delivery.context import Context
from overlay.history import admission
from overlay.history.aside import Aside
from overlay.history.exchange import Tools
from overlay.history.files import Files
from overlay.history.holders import Holders, read_pass
from overlay.history.needs import Needs
from overlay.history.ranges import View, check_apart, read_item
from overlay.history.store import EMPTY, Held
from overlay.history.tenancy import Allotment, Tenancy
from overlay.history.watchers import Watchers
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import check_count, check_size
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, File, FileKept, GetFile, Need, PutFile
from overlay.wire.spaces import FIRST_POSITION, ID_BYTES, Parsed, read_space, short_hash


class Serving:
    def __init__(
        self,
        context: Context,
        tools: Tools,
        files: Files,
        needs: Needs,
        holders: Holders,
        watchers: Watchers,
        tenancy: Tenancy,
        aside: Aside,
        visited: Callable[[Held], None],
    ) -> None:
        """`visited` is told when a peer comes for a space that we have yet to catch up on."""
        self._db, self._me, delivery = context.db, context.me, tools.delivery
        self._store, self._intake, self._keys = tools.store, tools.intake, tools.keys
        self._files, self._needs, self._holders, self._watchers = files, needs, holders, watchers
        self._tenancy, self._aside, self._visited = tenancy, aside, visited
        self._rosters = delivery.rosters
        delivery.handle_device(Exchange, self._exchange)
        delivery.handle(PutFile, self._put_file)
        delivery.handle(GetFile, self._get_file)

    def _exchange(self, peer: str, device: str, exchange: Exchange) -> Exchanged:
        space = read_space(exchange.space)
        check_count("ranges", len(exchange.ranges), limits.MAX_RANGES)
        check_apart(exchange.ranges)
        check_count("items", len(exchange.fetch), limits.MAX_ITEMS)
        check_count(
            "keys", max(len(exchange.keys), len(exchange.spoilt), len(exchange.copies)), limits.MAX_KEYS
        )
        if exchange.thread and (space.sort is not Sort.PUBLIC or len(exchange.thread) != ID_BYTES):
            raise Violation(Code.MALFORMED, "only a public space is synced by the thread")
        if exchange.aside and (exchange.give or exchange.copies):
            raise Violation(Code.MALFORMED, "records that were set aside come alone")
        self._holders.note_pass(peer, space, exchange.proof)
        held, account = self._store.find(space.id), self._tenancy.account_for(space, peer)
        if held is None and not (account and exchange.give):
            return Exchanged(root=EMPTY if account else b"")
        reply = Exchanged()
        giving = exchange.give or exchange.copies or exchange.aside
        if giving or (account and held and held.account != account):
            # Durable, because the giver takes our reply to mean that its records are safe.
            with self._db.transaction():
                held = self._store.open(space)
                allotment = self._tenancy.allot(held, peer, exchange, account)
                reply.full = (
                    not self._take(peer, device, held, exchange, account, allotment) or allotment.full
                )
                self._tenancy.make_room(allotment)
                if not (held.count or held.readable):
                    self._tenancy.drop(held)
                    return Exchanged(root=EMPTY, full=reply.full)
        assert held
        if held.stale:
            self._holders.note_caller(held, peer)
            self._visited(held)
            raise Violation(Code.UNAVAILABLE, "this peer was restored, and has not caught up")
        if not self._holders.may_read(peer, held):
            reply.records.extend(self._farewell(peer, held, exchange))
            return reply
        self._watchers.admitted(device, held)
        if space.sort is not Sort.PUBLIC:
            self._rosters.keep(peer)
        self._answer(peer, held, exchange, reply)
        return reply

    def _take(
        self, peer: str, device: str, held: Held, exchange: Exchange, account: str, allotment: Allotment
    ) -> bool:
        """Store what the peer gave. False if a writer's quota kept out something that had been allotted."""
        given = list(exchange.give)
        if not (held.count or held.readable) or held.space.belongs_to(peer):
            self._tenancy.admit(held, account)
        if len(allotment.records) < len(given) or not self._holders.may_read(peer, held):
            # A roster record may show that the peer belongs after all, and a removal or deletion must arrive.
            self._intake.take(held, self._always_taken(peer, held, given, allotment.spare), device)
        if not self._holders.may_read(peer, held):
            return True
        self._tenancy.admit(held, account)
        if allotment.full and not allotment.records:
            return True
        if exchange.aside:
            return self._aside.take(held, allotment.records)  # if not, the giver keeps trying
        full = self._intake.take(held, allotment.records, device, exchange.copies).full
        if exchange.copies and self._holders.hosts(held):
            if self._store.used(held).get(peer, 0) > admission.quota(held, peer):
                return False
            if awaited := self._needs.keep_copies(held, peer, exchange.copies):
                self._db.after_commit(lambda: self._watchers.supplied(held, awaited))
        return not full

    def _always_taken(self, peer: str, held: Held, given: list[bytes], spare: bool) -> list[bytes]:
        """What we take even from a peer who may not read, or when we are full. See `Allotment.spare`."""
        if held.space.sort is Sort.OWN:  # a friend who kept it for us, and whom our backup does not know
            return given if held.space.owner == self._me else []
        # Someone who leaves may hand over their leaving ahead of the last records that it names.
        cut = self._store.roster(held).cuts.get(peer)
        owing = bool(cut and cut - self._store.ids_by(held, peer))
        records = admission.well_formed(held, given)
        needed = [
            record
            for record in records
            if record.kind < Kind.KEY or (owing and record.writer == peer and record.kind != Kind.DELETE)
        ]
        # Not every deletion, or someone who is out could fill the space with them.
        if not spare or peer not in self._store.roster(held).known:
            needed = [*(needed if spare else ()), *admission.erasing(self._store, held, records)]
        else:
            needed += admission.late_deletions(self._store, held, records)
        return [record.data for record in needed]

    def _farewell(self, peer: str, held: Held, exchange: Exchange) -> list[bytes]:
        """The signed records that show a peer that they are out. They must not believe a mere refusal."""
        roster = self._store.roster(held)
        shown = roster.farewell(peer)
        if held.space.sort is Sort.FRIENDS and (grant := read_pass(held.space, peer, exchange.proof)):
            shown = {
                each.id for each in roster.valid if each.kind == Kind.REMOVE and each.body.tag == grant.tag
            }
        if not shown:
            return []
        shown, view, page = self._store.farewell(held, shown), View(self._store, held), _Page()
        # A long roster takes several syncs. Each begins a little before the last record that they hold.
        first = min((span.start for span in exchange.ranges), default=0) - (limits.MAX_KEYS << 32)
        # DEVICES records all stand at step 1, however late they were written, so those go every time.
        for _, record, kind, data in view.records(0, min(first, 2 << 32)):
            if record in shown and page.room > limits.MAX_PAGE // 2:
                page.add(kind, data)
        for _, record, kind, data in view.records(max(first, 0), FIRST_POSITION):
            if record in shown:
                page.add(kind, data)
        return page.records

    def _answer(self, peer: str, held: Held, exchange: Exchange, reply: Exchanged) -> None:
        view, page = View(self._store, held, exchange.thread), _Page()
        reply.root = view.root()
        for news in self._store.thread_news(held, exchange.thread) if exchange.thread else ():
            if page.room > limits.MAX_PAGE // 2:
                page.add(news.kind, news.data)
        for index, wanted in enumerate(exchange.fetch):
            if (found := view.record(*read_item(wanted))) and not page.add(*found):
                reply.unsent.extend(exchange.fetch[index:])
                break
        for span in exchange.ranges:
            view.check(span)
            if page.room <= 0:
                reply.ranges.add(
                    start=span.start, end=span.end, digest=span.digest[:ID_BYTES], unanswered=True
                )
            elif not span.digest:
                for at, _, kind, data in view.records(span.start, span.end):
                    if not page.add(kind, data):
                        reply.ranges.add(start=at, end=span.end, unanswered=True)
                        break
            elif view.describe(span.start, span.end).digest != span.digest:
                reply.ranges.extend(parts := view.split(span))
                page.room -= sum(part.ByteSize() for part in parts)
        reply.records.extend(page.records)
        self._hand_keys(peer, held, exchange, page.keys, reply)
        if exchange.needs_after and self._holders.hosts(held):
            # A need for a key names its reader, and a person's friends must not learn of each other.
            named = held.space.sort is Sort.CIRCLE or peer == held.space.owner
            for need in self._needs.after(held, exchange.needs_after - 1):
                reply.needs.append(need if named or need.file else Need(number=need.number))

    def _hand_keys(
        self, peer: str, held: Held, exchange: Exchange, sent: list[bytes], reply: Exchanged
    ) -> None:
        """Copies of the keys that the peer asked for, and of those whose records it is being sent."""
        asked, lacking = set(exchange.keys), list(exchange.spoilt)
        if not (asked or sent or lacking):
            return
        entitled = held.readable and (peer == self._me or peer in self._keys.readers(held))
        hosts = self._holders.hosts(held)
        for key in list(dict.fromkeys([*exchange.keys, *sent]))[: limits.MAX_KEYS]:
            if entitled and (known := self._keys.get(held, key)):
                reply.copies.extend(filter(None, [self._keys.seal(held, known, [peer])]))
            elif hosts and (copies := self._needs.copies_for(held, peer, key)):
                reply.copies.extend(copies)
            elif key in asked:
                lacking.append(key)
        if hosts and lacking:
            with self._db.transaction(durable=False):
                wanted = [self._needs.want_copy(held, peer, key) for key in lacking]
            if any(wanted):
                self._watchers.wants(held, peer)

    def _put_file(self, peer: str, put: PutFile) -> FileKept:
        data, held = put.data, self._store.find(put.space)
        check_size("file", data, limits.MAX_PICTURE)
        if held is None or not (self._holders.hosts(held) and self._holders.may_read(peer, held)):
            raise Violation(Code.FORBIDDEN, "this peer holds no such space for you")
        if not self._files.is_linked(held, file := short_hash(data)):
            raise Violation(Code.NOT_FOUND, "no record here shows that file")
        with self._db.transaction():
            self._needs.remove(held, file)
            return self._tenancy.keep_file(held, file, data)

    def _get_file(self, peer: str, get: GetFile) -> File:
        held = self._store.find(get.space)
        # A server does not ask for a pass again. The file is encrypted, and its id is in the space alone.
        if held and not held.stale:
            hosted = bool(held.account) and held.space.sort is Sort.FRIENDS and held.space.owner != self._me
            if hosted or self._holders.may_read(peer, held):
                if data := self._files.get_for(held, get.id):
                    return File(data=data)
                if self._holders.hosts(held):
                    self._want_files(peer, held, get.id)
        if data := self._files.unplaced(get.id):
            return File(data=data)
        raise Violation(Code.NOT_FOUND, "no such file")

    def _want_files(self, peer: str, held: Held, file: bytes) -> None:
        """A reader wants a file that we evicted, so ask holders for it and for the rest of its thread's."""
        if self._files.is_linked(held, file) and not self._files.has(file):
            with self._db.transaction(durable=False):
                if self._needs.add(held, file):
                    for other in self._files.lacking_beside(held, file):
                        self._needs.add(held, other)
                    self._db.after_commit(lambda: self._watchers.changed(held, source=peer))


class _Page:
    """The records of one reply."""

    def __init__(self) -> None:
        self.records: list[bytes] = []
        self.keys: list[bytes] = []
        self.room = limits.MAX_PAGE

    def add(self, kind: int, data: bytes) -> bool:
        if self.room <= 0:
            return False
        self.room -= len(data) + 4
        self.records.append(data)
        if kind == Kind.KEY:
            self.keys.append(Parsed(data).header.key)
        return True
