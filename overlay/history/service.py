"""History's parts, wired together. A service adds records with `write`, and gets them through `reads`."""

from collections.abc import Collection, Iterable, Sequence

import trio
from google.protobuf.message import Message

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.aside import Aside
from overlay.history.audience import Audience
from overlay.history.catching_up import CatchingUp
from overlay.history.cutting import Cutting
from overlay.history.enclosed import Enclosed
from overlay.history.exchange import Tools
from overlay.history.files import Files
from overlay.history.following import Following
from overlay.history.holders import Holders
from overlay.history.intake import Intake
from overlay.history.introducing import Introducing
from overlay.history.keys import Keys
from overlay.history.needs import Needs
from overlay.history.orders import Orders
from overlay.history.recalling import Recalling
from overlay.history.returning import Returning
from overlay.history.roster import Roster
from overlay.history.serving import Serving
from overlay.history.statements import Statements
from overlay.history.store import WRITER, Held, Store, thread_number
from overlay.history.syncing import Syncing
from overlay.history.tenancy import Tenancy
from overlay.history.uploads import Uploads
from overlay.history.vetting import Vetting
from overlay.history.waiting import Waiting
from overlay.history.watchers import Watchers
from overlay.history.writing import Writing
from overlay.wire.kinds import Kind, Merge, Sort, merge_of
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.spaces import Parsed, Space, short_hash, space_of
from recsys.errors import UserError

_START_SECONDS = 10


class History:
    def __init__(self, context: Context, delivery: Delivery, audience: Audience) -> None:
        self._context, self._db, self._me, self._delivery = context, context.db, context.me, delivery
        self._store = store = Store(context.db)
        self._keys = keys = Keys(context.identity, delivery, store, audience)
        self._statements = statements = Statements(context, store, keys)
        self._holders = holders = Holders(context, delivery, store, audience)
        self.files, needs = Files(context), Needs(store)
        self._watchers = watchers = Watchers(context, delivery, store, holders, needs)
        vetting = Vetting(context.me, store, delivery.rosters)
        self._intake = intake = Intake(
            context, store, keys, self.files, needs, statements, vetting, holders.hosts, self._changed
        )
        self.introducing = introducing = Introducing(context, store, intake, delivery.rosters)
        self._writing = Writing(context, store, keys, intake, statements, introducing)
        self.disowned, self.check_device = statements.disowned, delivery.rosters.check_device
        Recalling(delivery, store)
        self.orders, self.last_number = Orders(context, store, intake, statements), store.last_number
        waiting = Waiting(self._me, store, holders, self._writing)
        self.waiting, self.is_waiting, self.stranded = waiting.count, waiting.is_waiting, waiting.stranded
        self.own, self.friends, self.public = (
            space_of(sort, self._me) for sort in (Sort.OWN, Sort.FRIENDS, Sort.PUBLIC)
        )
        with self._db.transaction():
            for space in (self.own, self.friends, self.public):
                held = store.open(space)
                store.update(
                    held,
                    followed=True,
                    readable=True,
                    stale=held.stale or (not held.followed and delivery.restored),
                )
        self.uploads = Uploads(context, delivery, self.files, holders, self._poke)
        tools = Tools(delivery, store, intake, keys, self.uploads, introducing.owes_cut)
        self._syncing = syncing = Syncing(context, tools, holders, self._writing, audience, self._ready)
        following = Following(context, store, statements, syncing)
        self.follow, self.follows, self.unfollow = following.follow, following.follows, following.unfollow
        self.want_thread, self.sync_again = following.want_thread, following.sync_again
        self._readable = following.readable
        aside = Aside(context, store, intake, delivery.rosters)
        self._returning = Returning(context, delivery, store, aside, holders, syncing.meetings)
        self.cuts = Cutting(
            context, tools, introducing, statements, holders, self._writing, syncing, aside, self._poke
        )
        self._catching_up = catching_up = CatchingUp(
            context, delivery, store, self._writing, syncing, following, watchers, self.cuts
        )
        self.is_stale, self.behind = catching_up.is_stale, catching_up.behind
        self.stop_waiting = catching_up.stop_waiting
        enclosed = Enclosed(context, tools, self.files, holders, syncing)
        self.keep_file, self.link_files, self.fetch_file = enclosed.keep, enclosed.link, enclosed.fetch
        self.shows_file, self.unsent_files = enclosed.is_shown, enclosed.unsent
        tenancy = Tenancy(context, delivery, store, self.files, needs, audience, watchers)
        Serving(context, tools, self.files, needs, holders, watchers, tenancy, aside, self._poke)
        self.reads, self.reads_rosters, self.is_down = (
            statements.reads,
            statements.reads_rosters,
            syncing.meetings.is_down,
        )

    async def start(self, asleep: bool = False) -> None:
        """Call once every service has said what it reads. It waits a while for the first sync.

        With `asleep`, that covers only our own space, and the others wait for `wake`.
        """
        for held in self._store.where(
            "readable AND n IN (SELECT space FROM records WHERE state = 2 AND state < 3)"
        ):
            self._statements.read_again(held)
        self._syncing.start()
        self._returning.start()
        if asleep:
            self._syncing.poke(self._store.open(self.own))
        else:
            self._syncing.poke_all()
        with trio.move_on_after(_START_SECONDS):
            await self._syncing.running([self._store.open(self.own)])
            await self._syncing.running()

    # Writing

    def write(
        self,
        space: Space,
        kind: int,
        body: Message | bytes,
        *,
        topic: bytes = b"",
        marks: Sequence[bytes] = (),
        files: Sequence[bytes] = (),
        pieces: Sequence[bytes] = (),
    ) -> int:
        """Add a record, in the open transaction if there is one. Its readers here see it at once.

        `files` are encrypted files that it shows, which we then keep, and `pieces` the ids of further ones
        that are staged. Returns the record's number.
        """
        data = body if isinstance(body, bytes) else body.SerializeToString()
        with self._db.transaction():
            held = self._readable(space)
            if merge_of(kind) is not Merge.REPLACES:  # settings still act at home
                self.check_device()
            if kind >= Kind.POST and (ahead := self._writing.ahead(held)):
                raise UserError(
                    f"Nothing was saved: {ahead[0]} uses a newer release there. Upgrade yours first."
                )
            header = Header(kind=kind, topic=topic, marks=marks, files=[*map(short_hash, files), *pieces])
            for file in files:
                self.keep_file(space, marks[0], file, own=True)
            if pieces:
                self.files.adopt(held, marks[0], pieces)
            number = self._writing.draft(held, header, data)
            if header.files and not self._holders.hosts(held):
                self.files.await_server(held, marks[0], number, header.files)
            # Nobody else can remove anyone from a space of our own, so it need not wait for a sync. A removal
            # does, or its cut would miss the replies that are waiting at our servers.
            ours = space.belongs_to(self._me)
            removing = ours and any(change.draft for change in self._store.changes(held).values())
            rounds = self._syncing.rounds
            if ours and not removing and rounds.own_tried and self.caught_up and not rounds.is_cut_off():
                self._writing.seal(held)
            self._db.after_commit(lambda: self._syncing.send(held))
        return number

    def delete(self, space: Space, thread: bytes, topic: bytes) -> None:
        """Erase, at every holder, the records in `thread` that carry our mark for `topic`."""
        self.check_device()
        with self._db.transaction():
            self._writing.delete(held := self._readable(space), thread, topic)
            self._poke(held)

    def stay(self, space: Space) -> None:
        """Take back our leaving a circle, if it is still a draft."""
        with self._db.transaction():
            self._writing.stay(self._readable(space))

    def may_write(self, space: Space) -> bool:
        held = self._store.find(space.id)
        return space.sort is Sort.PUBLIC or (held is not None and self._writing.may_write(held))

    def roster(self, space: Space) -> Roster:
        return self._store.roster(self._store.open(space))

    def hosted_members(self, circle: bytes) -> Collection[str]:
        """By the id of a circle's space. Empty unless we are its server."""
        held = self._store.find(circle)
        hosted = held and held.space.sort is Sort.CIRCLE and self._holders.hosts(held)
        return self._store.roster(held).members if held and hosted else ()

    def count(self, space: Space) -> int:
        """How many of a space's records count."""
        held = self._store.find(space.id)
        return held.count if held else 0

    def root(self, space: Space) -> bytes:
        """A digest that is equal on two peers just when the same records count on both."""
        return self._store.open(space).root

    def hosted_records(self, space: Space, thread: bytes, kind: Kind, topic: bytes) -> list[Parsed]:
        """A public space's owner's records on one topic, the latest first. Empty unless we are its server."""
        held = self._store.find(space.id)
        if held is None or space.sort is not Sort.PUBLIC or not self._holders.hosts(held):
            return []
        found = self._store.select(
            f"thread = ? AND kind = ? AND state > 1 AND instr(data, ?) AND +writer = {WRITER}",
            thread_number(thread), kind, topic, held.n, space.owner,
        )  # fmt: skip
        records = [
            each for _, _, each in found if (each.header.topic, each.header.marks[:]) == (topic, [thread])
        ]
        return sorted(records, key=lambda record: (record.header.version, record.id), reverse=True)

    def latest_keys(self, space: Space) -> list[bytes]:
        """The owner's latest keys, which open all earlier ones. A new friend is sent them, sealed."""
        return [key.secret for key in self._keys.latest(self._store.open(space), space.owner)]

    def learn_keys(self, space: Space, secrets: Iterable[bytes]) -> None:
        held = self._readable(space)
        if sum(self._keys.learn(held, space.owner, secret) for secret in secrets):
            self._statements.read_again(held)
        self.sync_again(space)

    # Syncing

    async def sync(self, *spaces: Space) -> None:
        """Sync these spaces now, or all that we follow, and wait for that to succeed or fail."""
        wanted = [self._readable(space) for space in spaces] or self._syncing.wanted()
        for done in [self._syncing.poke(held) for held in wanted]:
            await done.wait()

    async def catch_up(self, space: Space) -> bool:
        """Sync a space. False if it has servers, which may hold news, and none of them answered."""
        await self.sync(space)
        servers = self._holders.servers(held := self._store.open(space))
        if held.stale:
            return False
        if not servers or self._holders.hosts(held):
            return True
        return held in self._syncing.rounds.answered and not all(map(self.is_down, servers))

    async def sync_whole(self, space: Space) -> bool:
        """Fetch all of a public space once, without following it. Says whether any holder answered."""
        held = self._readable(space)
        return await self._syncing.sync_whole(held)

    async def sync_with(self, peer: str, space: Space) -> bool:
        """Sync with one peer directly. Says whether it answered."""
        return await self._syncing.meetings.meet(self._readable(space), peer) is not None

    def wake(self) -> None:
        """Sync every space soon, also with holders that could not be reached before."""
        self._syncing.poke_all()

    async def look(self) -> None:
        """Fetch whatever is new at our servers."""
        await self._syncing.look()

    async def sealed(self) -> None:
        """Wait for the syncs that are sealing or sending what we have just written."""
        if self._syncing.busy:
            drafting = """n IN (SELECT space FROM records
                          WHERE state = 0 AND state < 3 UNION SELECT space FROM unsent)"""
            await self._syncing.running(self._store.where(drafting))

    @property
    def syncing(self) -> bool:
        return self._syncing.busy

    @property
    def busy(self) -> bool:
        return self._syncing.busy or self._watchers.busy or self._statements.busy or self.uploads.busy

    @property
    def caught_up(self) -> bool:
        """False after a restore, until our own spaces have been synced. Until then we serve nobody."""
        return not self._delivery.restored

    # These three are handed to parts that are made before the parts to which they lead.

    def _ready(self, held: Held, current: bool) -> None:
        self._catching_up.ready(held, current)

    def _poke(self, held: Held) -> None:
        self._syncing.poke_after_commit(held)

    def _changed(self, held: Held, records: Sequence[Parsed], source: str) -> None:
        self._watchers.changed(held, records, source)
        if source == self._context.device:  # an exchange that is under way may end without our new records
            self._syncing.meetings.unsettle(held)
        # A new record under our key means that a copy of this home is running. A pass is the exception: we
        # sign it, but it is the friend who brings it into the space, with their first reply.
        passes = Kind.ADD if held.space.sort is Sort.FRIENDS else None
        if source != self._context.device and any(
            each.device == self._context.device and each.kind != passes for each in records
        ):
            self._context.emit(Happened.WRITTEN_ELSEWHERE)
        # Where there is no server, a space's owner passes on what one reader wrote to the others.
        passing_on = held.space.belongs_to(self._me)
        if source != self._context.device and held.followed and self._syncing.is_idle(held):
            locked = any(record.kind == Kind.KEY for record in records) and self._keys.wanted(held)
            if passing_on or locked or self._writing.has_drafts(held):
                self._poke(held)
