"""Whom we sync each space with, and whom we let sync with us."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.audience import Audience
from overlay.history.roster import read_change
from overlay.history.store import Held, Store
from overlay.wire import limits
from overlay.wire.cards import Card, split_address
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import check_size
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.spaces import Parsed, Space, read_record

Addresses = dict[str, str]  # for each peer, an address to try if we hold no card of theirs

_KEEPERS = 2  # friends who hold our own space, if no server can
_CALLERS = 32  # peers remembered for each stale circle, of those who came to sync it
_PASSES = 100_000  # remembered on a server; a reader whose pass was forgotten shows it again


def read_pass(space: Space, holder: str, data: bytes) -> RosterChange | None:
    """What a pass says, if it is in the name of the space's owner, and for `holder`.

    The device that signed it is not checked here. A friend gets the pass from its owner, and a server checks
    the device against the space's DEVICES records.
    """
    with suppress(Violation):
        check_size("pass", data, limits.MAX_PASS)
        record = read_record(data, space.id)
        if record.kind == Kind.ADD and record.writer == space.owner and record.is_signed():
            change = read_change(record)
            return change.body if change.person == holder else None
    return None


class Holders:
    def __init__(self, context: Context, delivery: Delivery, store: Store, audience: Audience) -> None:
        self._me, self._delivery, self._store, self._audience = context.me, delivery, store, audience
        self._device = context.device
        # By reader and space, the pass last shown: its tag, its epoch, its device and its body's id.
        self._passes: OrderedDict[tuple[str, bytes], tuple[bytes, int, str, bytes]] = OrderedDict()
        self._callers: dict[Held, deque[str]] = defaultdict(lambda: deque(maxlen=_CALLERS))

    def hosts(self, held: Held) -> bool:
        """Whether this peer is one of the space's servers."""
        if self._delivery.mailbox is None:
            return False
        if held.space.sort is Sort.CIRCLE and not held.account:
            return self._device in _by_peer(self._store.roster(held).servers)
        return bool(held.account) or held.space.owner == self._me

    def servers(self, held: Held) -> Addresses:
        space, delivery = held.space, self._delivery
        if space.sort is Sort.CIRCLE:
            found = self._circle_servers(held)
        elif space.owner == self._me:
            # Friends who hold an old card of ours still go to a mailbox that we have left.
            found = self._live(delivery.mail.former()) | _by_peer(delivery.mail.mailboxes)
            if held.stale:  # and after a backup was made, we may have moved to any
                found = _by_peer(delivery.servers.live) | found
        elif space.sort is Sort.OWN or (card := delivery.directory.card(space.owner)) is None:
            found = {}
        else:
            cards = (
                [card]
                if delivery.rosters.of(space.owner).simple
                else delivery.directory.device_cards(space.owner)
            )
            found = _by_peer(card.mailboxes) | _devices(each for each in cards if each.server)
        found.pop(self._device, None)
        return found

    def siblings(self) -> Addresses:
        """Our other devices, which hold all that we do."""
        others = [device for device in self._delivery.rosters.siblings() if device != self._me]
        return dict.fromkeys(others, "") | _devices(self._delivery.directory.device_cards(self._me))

    def peers(self, held: Held) -> Addresses:
        """Whom to turn to when no server has the space, those with most authority first."""
        space, audience = held.space, self._audience
        if space.sort is Sort.CIRCLE:
            roster = self._store.roster(held)
            named = [hint for hint in held.hints if "/" not in hint]
            people = [*roster.organisers, *(named if self._me not in roster.members else ()), *roster.members]
            people += [person for person in roster.ended_by if roster.may_read(person)]
            found = dict.fromkeys(people, "") | _by_peer(self._delivery.mail.mailboxes)
        elif space.owner != self._me:
            # Someone whom we have blocked must still hear that we take back what we wrote to them.
            unsent = self._store.db.value("SELECT 1 FROM unsent WHERE space = ?", held.n)
            return {space.owner: ""} if unsent or space.owner not in audience.blocked() else {}
        elif space.sort is Sort.FRIENDS:
            found = dict.fromkeys(audience.personal_friends(), "")
        elif space.sort is Sort.PUBLIC:
            found = dict.fromkeys(audience.members(), "")
        else:
            keepers = audience.members()[: None if held.stale else _KEEPERS]
            found = dict.fromkeys([] if self.servers(held) else keepers, "")
        return {
            peer: via
            for peer, via in found.items()
            if peer != (self._device if via else self._me) and peer not in audience.blocked()
        }

    def note_caller(self, held: Held, peer: str) -> None:
        """Someone came for a circle that has yet to catch up. They may have joined since the backup."""
        if held.space.sort is Sort.CIRCLE and peer not in self._callers[held]:
            self._callers[held].append(peer)

    def callers(self, held: Held) -> Addresses:
        return dict.fromkeys(self._callers.get(held, ()) if held.stale else (), "")

    def may_read(self, peer: str, held: Held) -> bool:
        space = held.space
        if peer == self._me and held.readable:
            return True
        if space.sort is Sort.CIRCLE:
            return self._store.roster(held).may_read(peer)
        if space.owner == self._me:
            if space.sort is Sort.PUBLIC:
                return peer not in self._audience.blocked()
            if space.sort is Sort.FRIENDS:
                return self._audience.is_personal(peer)
            return self._audience.is_friend(peer)
        if peer == space.owner:
            return bool(held.account) or (held.followed and peer not in self._audience.blocked())
        if not self.hosts(held) or space.sort is Sort.OWN:
            return False
        return space.sort is Sort.PUBLIC or self._has_pass(peer, held)

    def note_pass(self, peer: str, space: Space, shown: bytes) -> None:
        """Remember a pass, also for a space that we lack, so that its reader hears when the space comes."""
        if shown and self._delivery.mailbox and (grant := read_pass(space, peer, shown)):
            record = Parsed(shown)
            self._passes[peer, space.id] = grant.tag, grant.epoch, record.device, record.header.body
            self._passes.move_to_end((peer, space.id))
            if len(self._passes) > _PASSES:
                self._passes.popitem(last=False)

    def _has_pass(self, peer: str, held: Held) -> bool:
        tag, epoch, device, body = self._passes.get((peer, held.space.id), (b"", -1, "", b""))
        signed = self._store.signers(held, held.space.owner).accepts_from(device, body)
        return signed and epoch > self._store.roster(held).revoked.get(tag, -1)

    def _circle_servers(self, held: Held) -> Addresses:
        roster = self._store.roster(held)
        found = _by_peer(roster.servers)
        if self._me not in roster.members or not found:
            return _by_peer(hint for hint in held.hints if "/" in hint) | found
        if self._me in roster.organisers:
            # A server that the circle has left may come back, and members who slept must hear
            # of the move there.
            named = (change.body.servers for change in roster.valid if change.kind == Kind.SERVERS)
            return self._live(peer for servers in named for peer in _by_peer(servers)) | found
        return found

    def _live(self, servers: Iterable[str]) -> Addresses:
        live = _by_peer(self._delivery.servers.live)
        return {server: live[server] for server in servers if server in live}


def _devices(cards: Iterable[Card]) -> Addresses:
    """A request with an address goes to that very device, so one with no known address gets a dummy."""
    return {card.peer_id: card.addrs[0] if card.addrs else "/" for card in cards}


def _by_peer(addresses: Iterable[str]) -> Addresses:
    return dict(map(split_address, addresses))
