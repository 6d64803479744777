"""The homes and servers of one run, and the witness that tells the reference model how each race went."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import trio

from overlay import open_peer
from overlay.delivery.events import Happened
from overlay.store.home import KEY
from overlay.wire.identity import Identity, public_key
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.core_pb2 import Answer, React
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.notes_pb2 import Note
from recsys.errors import UserError
from tests.kit.thief import deafen
from tests.kit.world import World
from tests.model.evidence import Evidence, Holding
from tests.model.reference import NO, YES, Reference, Secret
from tests.model.rosters import Change

PEOPLE = "ann", "bob", "cat", "dan", "eve"
CIRCLE = "Choir"
_SLACK = 120  # seconds, after which a sync that began before some news has surely ended


def pick(choices, number):
    """Counting from the latest. With nothing to choose from, the step does not happen."""
    if not (choices := list(choices)):
        raise UserError("There is nothing to choose from.")
    return choices[-1 - number % len(choices)]


@dataclass(eq=False)
class Home:
    name: str
    folder: str
    peer: object = None  # while it runs
    holding: Holding = field(default_factory=Holding)
    choices: set = field(default_factory=set)  # those of the model's that it surely knows of
    saw: set = field(default_factory=set)  # the labels that it showed at a calm
    owed: frozenset = frozenset()  # the roster changes that it cannot miss if it syncs before it seals
    switch: tuple = ()  # the events that stop it, and say that it has stopped
    forked: bool = False  # a backup that may hold choices which the present has lost

    def __repr__(self):
        return self.folder


@dataclass(eq=False)
class Thief:
    """Runs a revoked device, and does not let it believe that."""

    home: Home
    earlier: set  # the records that there were when it was revoked
    known: set | None = None  # those that there were once everyone must have heard


@dataclass(eq=False)
class Order:
    """A change to the roster that the product accepted."""

    by: str
    deed: str
    whom: str
    home: Home
    held: frozenset  # the records that counted there
    change: Change | None = None
    excused: bool = False  # its home was destroyed, or its writer was told that it had lapsed


class Stage:
    def __init__(self, folder, nursery, servers):
        self.world, self._nursery = World(folder, nursery), nursery
        self.evidence, self.model = Evidence(), Reference(PEOPLE, PEOPLE[0])
        self.servers = [f"server{number}" for number in range(servers)]
        self.homes = {name: [Home(name, name)] for name in (*self.servers, *PEOPLE)}  # the one in use first
        self.backups = {name: [] for name in self.homes}
        self.ids, self.orders, self.changes = {}, [], {}
        self.numbers, self.errors, self.years = count(), dict.fromkeys(self.homes, 0), 0
        self.misdirected = []
        self.thieves, self.forged, self.words = [], set(), {}
        self._noted, self._at_servers, self._addresses = set(), [], []
        self._devices, self._cut, self._stolen = defaultdict(set), set(), set()
        self._reconnected = dict.fromkeys(self.homes, -math.inf)

    def home(self, name):
        return self.homes[name][0]

    def all_homes(self, names=None):
        return [home for name in (self.homes if names is None else names) for home in self.homes[name]]

    async def run(self, name):
        """The person's peer, which is started if need be."""
        home = self.home(name)
        if home.peer is None:
            if name in self.servers:
                self._at_servers.clear()
            elif self._at_servers and self._reconnected[name] < math.inf:
                home.owed = self._at_servers[-1][1]
            await self.start(home, bootstrap=self._addresses[: name not in self.ids])
            self.observe()
        return home.peer

    async def start(self, home, **options):
        home.peer = await self._nursery.start(self._live, home, options)

    async def halt(self, home):
        if home.peer:
            stop, stopped = home.switch
            stop.set()
            await stopped.wait()
            self.observe()
            home.peer = None

    async def stop(self, name):
        await self.halt(self.home(name))
        if name in self.servers:
            self._at_servers.clear()
            self._owe_nothing(PEOPLE)

    def cut_off(self, name, cut):
        if cut != self.is_cut_off(name):
            self._cut ^= {name}
            self._silence()
            self._reconnected[name] = math.inf if cut else trio.current_time()
            self._owe_nothing([name])

    def is_cut_off(self, name):
        return name in self._cut

    def servers_are_up(self):
        return all(self.home(server).peer for server in self.servers)

    def observe(self):
        """Read every running home, and tell the model of each record that is new."""
        running = [home for home in self.all_homes() if home.peer]
        before = {home.name: home.holding for home in running}
        for home in running:
            home.holding = self.evidence.read(home.name, self.world.folder / home.folder)
            now = home.holding.counted | home.holding.hidden
            gone = before[home.name].counted - now
            gone = [each for each in gone if each.header.kind not in (Kind.DEVICES, *range(64, 128))]
            assert not gone, f"{home} has dropped {gone}"
        for thief in self.thieves:
            self.evidence.read(thief, self.world.folder / thief.home.folder)
        new = [each for each in self.evidence.records.values() if each not in self._noted]
        self._noted.update(new)
        new = [each for each in new if each.header.device not in self._stolen]
        for seen in sorted(new, key=lambda seen: seen.header.step):
            if self.evidence.spaces[seen.header.space][0] is Sort.CIRCLE and seen.header.kind < Kind.DEVICES:
                self._note_change(seen)
        for seen in new:
            if self.evidence.is_encrypted(seen):
                self._note_sealing(seen, before.get(seen.writer, Holding()), new)
        self._note_servers()

    def roster_in(self, records):
        return frozenset(self.changes[each.id] for each in records if each.id in self.changes)

    async def steal(self, home):
        """Its device has been revoked, or is about to be."""
        self.observe()
        self.thieves.append(thief := Thief(home, set(self.evidence.records.values())))
        self.evidence.meet(thief, seed := (self.world.folder / home.folder / KEY).read_bytes())
        self._stolen.add(Identity(seed).public)
        await self.start(home)
        return home.peer

    def _silence(self):
        self.world.network.silent = set().union(*(self._devices[name] for name in self._cut))

    async def _live(self, home, options, task_status):
        name, world, server = home.name, self.world, home.name in self.servers
        stop, stopped = home.switch = trio.Event(), trio.Event()
        async with open_peer(
            world.folder / home.folder,
            name=None if name in self.ids else name,
            server=server,
            transport=world.network.transport(server),
            clock=lambda: world.now() + self.years + self.errors[name],
            rng=np.random.default_rng(0),
            strict=True,
            **options,
        ) as peer:
            self._addresses += peer.addrs * server
            task_status.started(peer)
            await stop.wait()
        stopped.set()

    def listen(self, peer):
        """Call before a peer starts, so that nothing that it sends is missed."""
        name = self.evidence.names.setdefault(peer.peer_id, peer.home.name)
        self.ids[name] = peer.peer_id
        identity = peer.context.identity
        self.evidence.names |= dict.fromkeys([identity.peer_id, public_key(peer.peer_id)], name)
        if thief := next((each for each in self.thieves if each.home.folder == peer.home.name), None):
            self.evidence.meet(thief, identity.seed)
            self._stolen.add(identity.public)
            deafen(peer)
            peer.delivery.gate.taps.append(lambda passage: self.evidence.overhear(thief, passage.message))
            return
        self.evidence.meet(name, identity.seed)
        self._devices[name].add(identity.peer_id)
        self._silence()

        def overhear(passage):
            message, recipient = passage.message, self.evidence.names.get(passage.peer)
            if passage.outbound:
                self.evidence.overhear(recipient, message)
            if passage.outbound and isinstance(message, React | Note | Answer):
                self._check_recipient(peer, recipient, message)

        def excuse(event):
            for order in self.orders:
                order.excused |= order.by == name and self.ids[order.whom] == event.peer

        peer.delivery.gate.taps.append(overhear)
        peer.events.on(excuse, Happened.LAPSED)

    def _check_recipient(self, peer, recipient, message):
        data = message.SerializeToString()
        for post in (each for each in self.model.writings if each.kind == "post"):
            if post.id.encode() not in data and bytes.fromhex(post.id) not in data:
                continue
            if isinstance(message, React | Note) and recipient != post.by:
                self.misdirected.append(f"a reaction to {post} went to {recipient}")
            personal = peer.people.is_personal(self.ids[recipient])
            if isinstance(message, Answer) and post.audience == "friends" and not personal:
                self.misdirected.append(f"an answer told {recipient} of {post}")

    def _owe_nothing(self, names):
        for home in self.all_homes(names):
            home.owed = frozenset()

    def _note_servers(self):
        now = trio.current_time()
        if self.servers_are_up():
            common = frozenset.intersection(
                *(self.roster_in(self.home(s).holding.counted) for s in self.servers)
            )
            self._at_servers.append((now, common))
        for name in PEOPLE:
            old = [
                changes for at, changes in self._at_servers if self._reconnected[name] <= at <= now - _SLACK
            ]
            self.home(name).owed |= old[-1] if old else frozenset()

    def _note_change(self, seen):
        body, records = RosterChange.FromString(seen.body), self.evidence.records
        parents = [self.changes[parent] for parent in body.parents]
        held = set()
        for last in body.cut:
            while last in records:
                held.add(records[last].label)
                last = records[last].header.previous
        change = self.changes[seen.id] = Change(
            by=seen.writer,
            deed=Kind(seen.header.kind).name.lower(),
            whom=self.evidence.names.get(body.person, ""),
            knew=frozenset(parents).union(*(parent.knew for parent in parents)),
            term=self.changes.get(body.term),
            order=(seen.header.step, seen.id),
            held=frozenset(held),
        )
        self.model.changes.append(change)
        alike = [e for e in self.orders if (e.by, e.deed, e.whom) == (change.by, change.deed, change.whom)]
        waiting = [order for order in alike if order.change is None]
        if waiting:
            home = self.home(change.by)
            min(waiting, key=lambda order: (order.excused, order.home is not home)).change = change
        elif change.deed in ("remove", "promote", "demote") and not change.is_departure:
            # Two homes that share a draft may both seal it, but not one after hearing from the other.
            assert alike, f"nobody asked for {change}"
            assert any(order.change not in change.knew for order in alike), f"{change} was made twice"

    def _note_sealing(self, seen, before, new):
        model, writer, home = self.model, seen.writer, self.home(seen.writer)
        (sort, owner), what = self.evidence.spaces[seen.header.space], Kind(seen.header.kind).name.lower()
        others = set(self.homes) - {owner if sort is Sort.FRIENDS else writer}
        if sort is Sort.OWN:
            secret = Secret(what, writer, others)
        elif sort is Sort.CIRCLE:
            blocks = {each: model.chosen(writer, "blocks", each, home.choices) for each in others}
            removals = [
                c for c in self.roster_in(new) if (c.by, c.deed) == (writer, "remove") and c.whom != writer
            ]
            known = self.roster_in(before.counted | before.hidden) | home.owed
            known = known.union(removals, *(each.knew for each in removals))
            secret = Secret(what, writer, {each for each in others if blocks[each] == YES}, known)
            if what == "key":
                model.let_in(writer, others - secret.shut_out, circle=True)
            for writing in model.writings:
                if writing.label == seen.label:
                    writing.withheld |= {each for each in others if blocks[each] != NO}
        elif writer == owner:
            strangers = {
                each for each in others if model.chosen(owner, "befriends", each, home.choices) == NO
            }
            secret = Secret(what, owner, strangers)
        else:  # a friend's reply is for the readers of its post
            thread = seen.header.marks[:1]
            posts = [s for r, s in model.secrets.items() if s.what == "post" and r.header.marks[:1] == thread]
            secret = Secret(what, owner, others.intersection(*(each.shut_out for each in posts or [])))
        model.secrets[seen] = secret
