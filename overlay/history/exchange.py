"""The asking side of a sync: one space, or one thread, with one holder, until the two agree."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

import trio

from overlay.delivery.delivery import Delivery
from overlay.history.admission import in_threads
from overlay.history.intake import Intake
from overlay.history.keys import Keys, reader_tag
from overlay.history.ranges import LEAF, View, item, read_item
from overlay.history.roster import read_change
from overlay.history.store import EMPTY, Held, State, Store
from overlay.history.uploads import Uploads
from overlay.wire import limits
from overlay.wire.errors import Code, Unreachable, Violation
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, KeyCopies, Need, Range
from overlay.wire.spaces import END, FIRST_POSITION, ID_BYTES, Parsed

_ROUNDS = 256  # requests that bring no record, after which we give up. A large space is allowed more
_COMPARISONS = 4  # of the whole space in one sync, since each may make us send all of it
_NEWS = 8  # our latest DEVICES records, sent along with a thread since they belong to none
_PARTS = 32  # into which a holder may split one range
_QUEUED_ITEMS = 250_000  # listed by the holder, and not yet fetched
_COPY_BYTES = 128 * limits.KIB  # in one request
_PAGES_AT_ONCE = 4  # stored together, which saves signature checks and rewriting the same pages of an index
_TURN_SECONDS = 20  # for which a long download from one holder may keep another holder waiting


@dataclass(frozen=True)
class Tools:
    """What every exchange of one peer works with."""

    delivery: Delivery
    store: Store
    intake: Intake
    keys: Keys
    uploads: Uploads
    owes_cut: Callable[[Held], bool]
    whole: set[Held] = field(default_factory=set)  # public spaces that the user is looking through
    downloads: dict[Held, trio.Event] = field(default_factory=dict)  # each is set when a long one has ended

    def needs_whole(self, held: Held) -> bool:
        """Whether some threads of a public space are not enough.

        A device's run of records crosses threads, so both making its cut and checking one need all of them.
        """
        return held.followed or self.owes_cut(held) or self.store.has_unproven(held)


@dataclass
class Outcome:
    admitted: bool = False  # the holder let us read the space
    stocked: bool = False  # it held some records of the space before we gave any
    dismissed: bool = False  # it did not let us read, and showed us the records that put us out
    full: bool = False  # it had no room for something that we gave
    needs: int = 0  # the last of its needs that we have looked at


class Reconciliation:
    """Each request carries what waits in the queues below, and each reply may add to them."""

    def __init__(
        self, tools: Tools, held: Held, thread: bytes, peer: str, via: str, server: bool, needs: int
    ) -> None:
        self._tools, self._held, self._peer, self._via, self._server = tools, held, peer, via, server
        self._view, self._outcome = View(tools.store, held, thread), Outcome(needs=needs)
        self._ranges: deque[Range] = deque()
        self._fetch: deque[bytes] = deque()
        # The start and end of each range to give, with the ids in it that the holder has already.
        self._gifts: deque[tuple[int, int, set[bytes]]] = deque()
        self._copies: Iterator[KeyCopies | None] = iter(())
        self._asked_keys: set[bytes] = set()
        self._answered_keys: set[bytes] = set()  # those of which the last reply held a copy
        self._supplied: set[bytes] = set()  # the files that we have offered for the server's needs
        self._repairing = False  # the holder lacked a KEY record, and so may have lost everything
        self._introduced = False  # our DEVICES records have gone along with the thread
        self._pages: list[Exchanged] = []  # replies whose records are yet to be stored
        self._download: trio.Event | None = None

    async def run(self, fresh: Sequence[tuple[int, bytes]], behind: bool) -> Outcome:
        """`fresh` are records that the holder surely lacks. `behind` is false if it surely has nothing new.

        Raises `Unreachable` or `Refused`.
        """
        try:
            return await self._run(fresh, behind)
        finally:
            if self._download is not None:
                self._tools.downloads.pop(self._held).set()
            self._store_pages()

    async def _run(self, fresh: Sequence[tuple[int, bytes]], behind: bool) -> Outcome:
        self._gifts += [(at, at + 1, set()) for at, _ in fresh]
        self._ranges += self._view.tails() if behind else []
        proven = long = False
        compared: set[bytes] = set()  # the digest of our roster and DEVICES records at each comparison
        rounds = _ROUNDS + self._held.count // 8
        request: Exchange | None = self._request() or self._blank()
        while request is not None:
            if (rounds := rounds - 1) < 0:
                raise Unreachable("The sync did not come to an end.")
            reply = await self._tools.delivery.request(self._peer, request, Exchanged, via=self._via)
            try:
                rounds += await self._digest(request, reply)
            except Violation as error:
                raise Unreachable(f"The reply was not valid: {error}.") from None
            if not reply.root:
                self._ranges.clear()
                self._fetch.clear()
                if not proven:
                    proven, self._gifts = True, deque(self._proof())
                request = self._request() if self._gifts else None
                continue
            if _is_cut_short(reply) and not (long or compared):
                long = True
                await self._take_turn()
            if reply.root == self._view.root():
                for queue in (self._ranges, self._fetch, self._gifts):
                    queue.clear()
            elif not (self._ranges or self._fetch or self._gifts):
                # A record is dropped if it comes before the one that admits its writer or its device. So
                # when more of those have come, another comparison may bring what the last one could not.
                roster = self._view.describe(0, FIRST_POSITION).digest
                if roster not in compared and len(compared) < _COMPARISONS:
                    compared.add(roster)
                    self._compare_all(reply.root)
            request = self._request() or (self._blank() if len(reply.needs) >= limits.MAX_KEYS else None)
        return self._outcome

    async def _take_turn(self) -> None:
        """Wait while another holder is sending us this space, or two servers would each send all of it."""
        if (other := self._tools.downloads.get(self._held)) is None:
            self._download = self._tools.downloads[self._held] = trio.Event()
            return
        self._store_pages()
        with trio.move_on_after(_TURN_SECONDS):
            await other.wait()
        self._ranges = deque(self._view.tails())

    def _store_pages(self) -> int:
        """Store the replies that have gathered. Returns their number, or 0 if no record was new."""
        pages, self._pages = self._pages, []
        records = [record for page in pages for record in page.records]
        if thread := self._view.thread:  # we asked a stranger's holder for one thread, and want no more
            records = in_threads(self._tools.store, self._held, records, {thread})
        copies = [each for page in pages for each in page.copies[: 4 * limits.MAX_KEYS]]
        self._answered_keys = {each.key for each in copies}
        return len(pages) if self._tools.intake.take(self._held, records, self._peer, copies).new else 0

    def _blank(self) -> Exchange:
        request = Exchange(space=self._held.space.name(), thread=self._view.thread, proof=self._held.pass_)
        request.needs_after = self._outcome.needs + 1 if self._server else 0
        return request

    def _request(self) -> Exchange | None:
        """All that waits and fits in one frame, or None if nothing waits."""
        request = self._blank()
        empty = request.ByteSize()
        request.fetch.extend(self._fetch.popleft() for _ in range(min(len(self._fetch), limits.MAX_ITEMS)))
        request.ranges.extend(
            self._ranges.popleft() for _ in range(min(len(self._ranges), limits.MAX_RANGES))
        )
        self._add_gifts(request)
        room = _COPY_BYTES
        for copies in islice(filter(None, self._copies), limits.MAX_KEYS):
            request.copies.append(copies)
            if (room := room - copies.ByteSize()) <= 0:
                break
        if self._held.readable:
            wanted = self._tools.keys.wanted(self._held)
            request.spoilt.extend(self._answered_keys.intersection(wanted))
            self._answered_keys.clear()
            # Until the last record has come, a later key may yet open the ones that we lack.
            if not (request.ranges or request.fetch):
                request.keys.extend(key for key in wanted if key not in self._asked_keys)
            self._asked_keys.update(request.keys)
        return request if request.ByteSize() > empty else None

    def _add_gifts(self, request: Exchange) -> None:
        if self._outcome.full:  # one page a sync shows whether it has found room
            self._gifts.clear()
        if self._held.stale:
            # If we filled an empty holder from our backup, we would next time take it to be up to date.
            self._gifts.clear()
        # This very sync may have shown that the holder is out. They then get their removal, and
        # nothing later.
        roster = self._tools.store.roster(self._held)
        out = (
            self._held.space.sort is Sort.CIRCLE
            and self._peer in roster.cuts
            and not roster.may_read(self._peer)
        )
        only = (
            self._tools.store.farewell(self._held, roster.farewell(self._peer))
            if out and not self._server
            else None
        )
        room = limits.MAX_PAGE
        if self._view.thread and not (self._introduced or self._held.stale):
            self._introduced = True
            ours = self._tools.store.news_of(self._held, [self._tools.delivery.rosters.own.person])
            request.give.extend(record.data for record in ours[-_NEWS:])
            room -= request.ByteSize()
        while self._gifts and room > 0:
            start, end, theirs = self._gifts.popleft()
            for at, record, kind, data in self._view.records(start, end):
                if room <= 0:
                    self._gifts.appendleft((at, end, theirs))
                    break
                if record not in theirs and (only is None or record in only):
                    room -= len(data) + 4
                    request.give.append(data)
                    if self._held.readable and (kind == Kind.KEY or (kind == Kind.ADD and self._server)):
                        self._copies = chain(self._copies, self._copies_with(Parsed(data)))
                    self._repairing |= kind == Kind.KEY and self._outcome.admitted

    def _copies_with(self, record: Parsed) -> Iterator[KeyCopies | None]:
        """A server gets a new key for every reader, and every key for a new member, in case we go offline."""
        held, keys = self._held, self._tools.keys
        if record.kind == Kind.KEY:
            for key in keys.latest(held, record.writer):
                if key.id == record.header.key:
                    # A member gets their own, so that they can make the copies if they pass the record on.
                    yield keys.seal(
                        held, key, [each for each in keys.readers(held) if self._server or each == self._peer]
                    )
        # A server that lacked the keys too has just been given them for everyone.
        elif held.space.sort is Sort.CIRCLE and not self._repairing:
            newcomer = read_change(record).person
            for key in keys.latest(held) if newcomer in keys.readers(held) else ():
                yield keys.seal(held, key, [newcomer])

    async def _digest(self, request: Exchange, reply: Exchanged) -> int:
        """Act on a reply. Returns how many more rounds the new records among those stored have earned."""
        outcome = self._outcome
        outcome.stocked |= not outcome.admitted and reply.root not in (b"", EMPTY)
        outcome.admitted, outcome.full = bool(reply.root), outcome.full or reply.full
        outcome.dismissed = not reply.root and bool(reply.records)
        self._pages.append(reply)
        gathering = self._download is not None and _is_cut_short(reply)
        earned = 0 if gathering and len(self._pages) < _PAGES_AT_ONCE else self._store_pages()
        self._fetch += filter(set(reply.unsent).__contains__, request.fetch)
        if len(self._fetch) > _QUEUED_ITEMS:
            raise Violation(Code.TOO_LARGE, "it lists far more records than it sends")
        # Only parts of what we asked about, and none twice, or a holder could have us hash or give the same
        # records again and again.
        reached = 0
        for span in sorted(reply.ranges[: _PARTS * len(request.ranges)], key=lambda span: span.start):
            asked = any(each.start <= span.start < span.end <= each.end for each in request.ranges)
            if asked and span.start >= reached:
                reached = span.end
                self._follow(span)
        if self._server:
            self._supply(reply.needs[: limits.MAX_KEYS])
        return earned

    def _follow(self, theirs: Range) -> None:
        """Queue what one range of a reply calls for: asking again, fetching and giving, or comparing."""
        start, end = theirs.start, theirs.end
        if theirs.unanswered:
            self._ranges.append(Range(start=start, end=end, digest=theirs.digest[:ID_BYTES]))
        elif theirs.listed or not theirs.digest:
            listed = [read_item(each) for each in theirs.items[: limits.MAX_ITEMS]]
            self._fetch += [item(at, record) for at, record in listed if self._lacks(at, record)]
            self._gifts.append((start, end, {record for _, record in listed}))
        else:
            self._view.check(theirs)
            if (ours := self._view.describe(start, end)).digest != theirs.digest:
                self._ranges.append(ours)

    def _lacks(self, at: int, record: bytes) -> bool:
        found = self._tools.store.select("space = ? AND position = ? AND id = ?", self._held.n, at, record)
        return all(state is State.HIDDEN and kept.hollow for _, state, kept in found)

    def _compare_all(self, root: bytes) -> None:
        if root == EMPTY:
            self._gifts.append((0, END, set()))
            return
        # Two holders mostly differ in their latest records, so those get a range of their own.
        last = self._view.last_step(FIRST_POSITION, END)
        recent = max(((last or 0) << 32) // LEAF * LEAF, FIRST_POSITION)
        bounds = sorted({0, FIRST_POSITION, recent, END})
        self._ranges += [self._view.describe(*span) for span in pairwise(bounds)]

    def _proof(self) -> list[tuple[int, int, set[bytes]]]:
        """The ranges to give a holder that does not let us read.

        It may lack the roster records that admit us. And if we are out, it still takes our leaving, what that
        names, and our deletions.
        """
        held = self._held
        if held.space.sort is Sort.OWN:
            return [(0, END, set())] if not held.readable else []
        sql = (
            "SELECT position FROM unsent JOIN records ON n = record WHERE unsent.space = ? ORDER BY position"
        )
        unsent = self._tools.store.db.column(sql, held.n)
        roster = [(0, FIRST_POSITION, set[bytes]())] if held.space.sort is Sort.CIRCLE else []
        return [*roster, *((at, at + 1, set[bytes]()) for at in unsent)]

    def _supply(self, needs: Sequence[Need]) -> None:
        """Offer a server the files and the copies of keys that it says it lacks."""
        held, tools = self._held, self._tools
        readers = {reader_tag(person): person for person in tools.keys.readers(held)} if needs else {}
        files = [need.file for need in needs if need.file and need.file not in self._supplied]
        self._supplied.update(files)
        tools.uploads.offer(held, self._peer, self._via, files)
        for need in needs:
            if need.reader in readers and (key := tools.keys.get(held, need.key)):
                self._copies = chain(self._copies, [tools.keys.seal(held, key, [readers[need.reader]])])
            self._outcome.needs = max(self._outcome.needs, min(need.number, limits.MAX_VERSION))


def _is_cut_short(reply: Exchanged) -> bool:
    """Whether the holder has only sent records, and has more that did not fit."""
    return bool(reply.ranges) and all(span.unanswered and not span.digest for span in reply.ranges)
