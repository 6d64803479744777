"""A holder's list of who watches which spaces. With it, finding that nothing is new takes one request."""

import os
import random
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.holders import Holders
from overlay.history.keys import reader_tag
from overlay.history.needs import Needs
from overlay.history.store import Held, Store
from overlay.wire import limits
from overlay.wire.errors import Code, Refused, Unreachable, Violation, Withheld
from overlay.wire.kinds import Kind
from overlay.wire.records import check_count
from overlay.wire.rules.history import WATCHER
from overlay.wire.schema.core_pb2 import Ack
from overlay.wire.schema.history_pb2 import Changed, SpaceState, Watch, Watched
from overlay.wire.spaces import ID_BYTES, Parsed

_ALL_WATCHED = 500_000  # spaces, over all watchers. Whoever was heard from longest ago is forgotten first
_ASKED_TO_SUPPLY = 3
_INLINE_RECORDS = 64
_INLINE_BYTES = 16 * limits.KIB  # of new records that go along with the news of them


@dataclass(slots=True)
class _Watcher:
    person: str
    device: str
    token: bytes = field(default_factory=lambda: os.urandom(8))
    spaces: set[bytes] = field(default_factory=set)
    changed: set[bytes] = field(default_factory=set)  # since their last Watch
    untold: dict[bytes, list[Parsed]] = field(default_factory=dict)  # the records to push, by space
    shut: set[bytes] = field(default_factory=set)  # spaces that our last Watched said they may not read
    dismissed: set[bytes] = field(default_factory=set)  # spaces of which our last Changed said the same
    reachable: bool = True


class Watchers:
    def __init__(
        self, context: Context, delivery: Delivery, store: Store, holders: Holders, needs: Needs
    ) -> None:
        self._context, self._delivery, self._store = context, delivery, store
        self._holders, self._needs = holders, needs
        self._watchers: OrderedDict[str, _Watcher] = OrderedDict()
        self._by_space: defaultdict[bytes, set[str]] = defaultdict(set)
        self._total = 0
        self._telling: set[str] = set()
        delivery.handle_device(Watch, self._answer)
        delivery.resolve(WATCHER, lambda peer, message: peer in self._watchers)

    @property
    def busy(self) -> bool:
        return bool(self._telling)

    def is_watched(self, space: bytes) -> bool:
        return space in self._by_space

    def changed(self, held: Held, records: Sequence[Parsed] = (), source: str = "") -> None:
        """Note a change for each watcher, and if we are a server, push it to them.

        Members do not push, or each would send every record to all the others.
        """
        if cuts := {record.id for record in records if record.kind == Kind.DEVICES}:
            self._recall_former_members(held, cuts)
        inline = list(records) if len(records) < _INLINE_RECORDS else []
        self._spread(held, [peer for peer in self._by_space.get(held.space.id, ()) if peer != source], inline)

    def _recall_former_members(self, held: Held, cuts: set[bytes]) -> None:
        """Someone who is out hears of no change, except of a new cut that belongs in their farewell."""
        space, roster = held.space.id, self._store.roster(held)
        for watcher in map(self._watchers.__getitem__, self._by_space.get(space, ())):
            if (ending := roster.farewell(watcher.person)) and cuts & self._store.farewell(held, ending):
                watcher.shut.discard(space)
                watcher.dismissed.discard(space)

    def wants(self, held: Held, source: str) -> None:
        """We have a new need. Any one member can meet it, so the rest hear of it only when they next ask."""
        others = [
            peer
            for peer in self._by_space.get(held.space.id, ())
            if peer != source and self._watchers[peer].reachable
        ]
        self._spread(held, random.sample(others, min(len(others), _ASKED_TO_SUPPLY)), [])

    def supplied(self, held: Held, readers: Collection[bytes]) -> None:
        """Copies of keys have come for which these readers were waiting."""
        self._spread(
            held,
            [
                peer
                for peer in self._by_space.get(held.space.id, ())
                if reader_tag(self._watchers[peer].person) in readers
            ],
            [],
        )

    def _spread(self, held: Held, told: Sequence[str], records: list[Parsed]) -> None:
        space = held.space.id
        for peer in self._by_space.get(space, ()):
            self._watchers[peer].changed.add(space)
        for peer in told if told and self._holders.hosts(held) else ():
            if (watcher := self._watchers[peer]).reachable:
                waiting = [*watcher.untold.get(space, ()), *records]
                # A Changed without records makes the watcher sync, so one that waits must stay without.
                whole = (
                    records
                    and watcher.untold.get(space) != []
                    and sum(len(each.data) for each in waiting) <= _INLINE_BYTES
                )
                watcher.untold[space] = waiting if whole else []
                if peer not in self._telling:
                    self._telling.add(peer)
                    self._context.spawn(self._tell, peer)

    def admitted(self, peer: str, held: Held) -> None:
        """The peer has shown that it may read a space, so its next Watch must say how that stands."""
        if (watcher := self._watchers.get(peer)) and held.space.id in watcher.shut:
            watcher.shut.remove(held.space.id)
            watcher.changed.add(held.space.id)

    def _answer(self, person: str, peer: str, watch: Watch) -> Watched:
        watcher = self._watchers.get(peer)
        if watch.token and (watcher is None or (watcher.token, watcher.person) != (watch.token, person)):
            return Watched()
        if set(map(len, watch.spaces)) - {ID_BYTES}:
            raise Violation(Code.MALFORMED, "a space's id has 16 bytes")
        watched = watcher.spaces if watcher and watch.token else set()
        check_count("watched spaces", len(watched | set(watch.spaces)), limits.MAX_WATCHED)
        if watcher is None or not watch.token:
            self._forget(peer)
            watcher = self._watchers[peer] = _Watcher(person, peer)
        self._watchers.move_to_end(peer)
        self._total += len(set(watch.spaces) - watcher.spaces) + (not watch.token)
        watcher.spaces.update(watch.spaces)
        for space in watch.spaces:
            self._by_space[space].add(peer)
        while self._total > _ALL_WATCHED:
            self._forget(next(iter(self._watchers)))
        news, watcher.changed, watcher.reachable = {*watcher.changed, *watch.spaces}, set(), True
        watcher.shut.difference_update(watch.spaces)
        held = self._store.among(news)
        every = (
            self._state(watcher, space) if space in held else SpaceState(space=space)
            for space in sorted(news)
        )
        states = [state for state in every if self._is_news(watcher, state)]
        watcher.shut.difference_update(state.space for state in states)
        watcher.shut.update(state.space for state in states if not state.root)
        return Watched(token=watcher.token, states=states)

    def _is_news(self, watcher: _Watcher, state: SpaceState) -> bool:
        """Someone who may not read a space does not learn when it changes."""
        return bool(state.root) or state.space not in watcher.shut

    def _state(self, watcher: _Watcher, space: bytes) -> SpaceState:
        """A space that we lack looks the same as one that the peer may not read."""
        held, person = self._store.find(space), watcher.person
        revoked = not self._delivery.rosters.acts_for(watcher.device, person)
        if held is None or held.stale or revoked or not self._holders.may_read(person, held):
            return SpaceState(space=space)
        return SpaceState(space=space, root=held.root, needs=self._needs.latest(held))

    async def _tell(self, peer: str) -> None:
        try:
            while (watcher := self._watchers.get(peer)) and watcher.untold:
                space = next(iter(watcher.untold))
                records, state = watcher.untold.pop(space), self._state(watcher, space)
                if not self._is_news(watcher, state) or (not state.root and space in watcher.dismissed):
                    continue
                (watcher.dismissed.discard if state.root else watcher.dismissed.add)(space)
                try:
                    await self._delivery.request(peer, self._news(peer, state, records), Ack)
                except (Unreachable, Refused, Withheld):
                    watcher.reachable, watcher.untold = False, {}
        finally:
            self._telling.discard(peer)

    def _news(self, peer: str, state: SpaceState, records: list[Parsed]) -> Changed:
        news, held = Changed(state=state), self._store.find(state.space)
        # A record that was deleted while the news waited must not go out after all.
        if held and state.root and not any(record.kind == Kind.DELETE for record in records[1:]):
            news.records.extend(record.data for record in records)
            for record in records:
                if record.kind == Kind.KEY:
                    news.copies.extend(
                        self._needs.copies_for(held, self._watchers[peer].person, record.header.key)
                    )
        return news

    def _forget(self, peer: str) -> None:
        if watcher := self._watchers.pop(peer, None):
            self._total -= len(watcher.spaces) + 1
            for space in watcher.spaces:
                self._by_space[space].discard(peer)
                if not self._by_space[space]:
                    del self._by_space[space]
