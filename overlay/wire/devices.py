"""Which devices may act for a person, worked out from signed changes alone, whatever their order. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256

from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity, peer_id_of, public_key, verify
from overlay.wire.records import check_count, check_size, parse
from overlay.wire.schema import devices_pb2 as pb
from overlay.wire.schema.core_pb2 import Signed

Kind = pb.DeviceChange
SHORT_BYTES = 1536  # of a roster with a few devices, and a revocation or two


class SecondWords(Violation):
    """A roster names other recovery words than the first that we saw for its person."""

    def __init__(self) -> None:
        super().__init__(Code.FORBIDDEN, "that person is known here by other recovery words")


@dataclass(frozen=True, slots=True)
class Change:
    id: bytes
    signer: str
    device: str
    body: pb.DeviceChange
    signed: Signed


@dataclass(frozen=True)
class Devices:
    """One person's roster of devices. With no changes, their own key is their only device.

    `words` is the id of the key that their recovery words give. Each recovery begins a new `era`, in which
    all earlier changes are void. `rekey` is the change that hands out the devices' present secret.
    """

    person: str
    active: tuple[str, ...]
    changes: tuple[Change, ...] = ()  # those that matter, in the order of their ids
    words: str = ""
    era: int = 0
    endings: tuple[Change, ...] = ()  # the recovery and the unlinkings that have put devices out
    rekey: Change | None = None

    @cached_property
    def data(self) -> bytes:
        return pb.DeviceRoster(changes=[change.signed for change in self.changes]).SerializeToString()

    @cached_property
    def state(self) -> bytes:
        """Changes whenever a device is revoked. Empty while none ever has been."""
        return sha256(b"".join(each.id for each in self.endings)).digest()[:16] if self.endings else b""

    @property
    def rank(self) -> int:
        """Rises with each revocation, so that a peer can tell whether another has heard of as many."""
        return self.era * limits.MAX_DEVICE_CHANGES + len(self.endings)

    @cached_property
    def simple(self) -> bool:
        """Whether someone who has never seen this roster would assume just what it says."""
        return self.active == (self.person,) and not self.endings

    def merged(self, other: "Devices") -> "Devices":
        """Raises `SecondWords`, or another `Violation` if the two together are too large."""
        if other.data == self.data or not other.changes:
            return self
        if self.words and other.words not in ("", self.words):
            raise SecondWords
        both = _resolve(self.person, [*self.changes, *other.changes])
        check_count("changes to devices", len(both.changes), limits.MAX_DEVICE_CHANGES)
        check_size("roster of devices", both.data, limits.MAX_DEVICES_ROSTER)
        return self if both.data == self.data else both

    def changed(self, signer: Identity, body: pb.DeviceChange) -> "Devices":
        """With one more change, in the present era unless it names another."""
        body.era = body.era or self.era
        body.signer = b"" if signer.peer_id == self.person else signer.public
        data = body.SerializeToString()
        signature = signer.sign("devices", public_key(self.person) + data)
        return self.merged(Devices(self.person, (), (_open(self.person, data, signature),)))

    def without(self, signer: Identity, device: str) -> "Devices":
        """With `device` revoked. The changes that it has signed so far, as far as we know, still count."""
        kept = [each.id for each in self.changes if each.signer == device and each.body.kind != Kind.REKEY]
        return self.changed(signer, Kind(kind=Kind.UNLINK, device=public_key(device), kept=kept))


def read_devices(person: str, data: bytes) -> Devices:
    """Raises `Violation` unless every change is signed."""
    if not data:  # most people have only ever had one device
        return Devices(person, (person,))
    return (_read_short if len(data) <= SHORT_BYTES else _read_long)(person, data)


def _read(person: str, data: bytes) -> Devices:
    check_size("roster of devices", data, limits.MAX_DEVICES_ROSTER)
    signed = parse(pb.DeviceRoster, data).changes
    check_count("changes to devices", len(signed), limits.MAX_DEVICE_CHANGES)
    return _resolve(person, [_open(person, each.body, each.signature) for each in signed])


# Anyone can send long rosters, so few of those are remembered.
_read_short, _read_long = lru_cache(maxsize=4096)(_read), lru_cache(maxsize=64)(_read)


def _open(person: str, data: bytes, signature: bytes) -> Change:
    body = parse(pb.DeviceChange, data)
    signer = peer_id_of(body.signer) if body.signer else person
    verify(signer, "devices", public_key(person) + data, signature)
    if max(body.era * limits.MAX_DEVICE_CHANGES, body.generation) >= limits.MAX_VERSION:
        raise Violation(Code.MALFORMED, "an era or a generation is out of range")
    device = "" if body.kind == Kind.REKEY else peer_id_of(body.device)
    return Change(sha256(data).digest()[:16], signer, device, body, Signed(body=data, signature=signature))


def _resolve(person: str, given: Iterable[Change]) -> Devices:
    changes = sorted({each.id: each for each in given}.values(), key=lambda each: each.id)
    namings = [each for each in _of(Kind.WORDS, changes) if each.signer == person]
    if len({each.device for each in namings}) > 1:
        raise SecondWords
    words = namings[0].device if namings else ""
    # The words outrank every device: nothing that was done in an earlier era counts for anything.
    recoveries = [each for each in _of(Kind.RECOVER, changes) if each.signer == words and each.body.era]
    recovery = sorted(recoveries, key=lambda each: each.body.era)[-1:]
    first, era = (recovery[0].device, recovery[0].body.era) if recovery else (person, 0)
    current = [each for each in changes if each.body.era == era]
    sure, possible = _judge(first, [*_of(Kind.LINK, current), *_of(Kind.UNLINK, current)])
    out = {each.device for each in _of(Kind.UNLINK, possible)}
    linked = dict.fromkeys([first, *(each.device for each in _of(Kind.LINK, sure))])
    active = tuple(device for device in linked if device not in out)
    endings = (*recovery, *sorted(_of(Kind.UNLINK, possible), key=lambda each: each.id))
    state = Devices(person, active, endings=endings).state
    rekeys = [each for each in _of(Kind.REKEY, current) if each.signer in active]
    rekeys = [each for each in rekeys if state and each.body.state == state and len(each.body.box_key) == 32]
    rekey = sorted(rekeys, key=lambda each: each.body.generation)[-1:]
    # What is void is left out, so that a device that is out cannot fill the roster.
    mattering = sorted([*namings[:1], *recovery, *possible, *rekey], key=lambda each: each.id)
    return Devices(person, active, tuple(mattering), words, era, endings, rekey[0] if rekey else None)


def _judge(first: str, changes: Sequence[Change]) -> tuple[list[Change], list[Change]]:
    """The changes that surely count, and those that may.

    An unlinking voids what its device did later, which may be to unlink the one that unlinked it. Nothing
    tells which of those two is the thief's, so both take effect. Assuming the fewest unlinkings gives the
    most changes that may count, and assuming those gives the ones that surely do.
    """
    sure: list[Change] = []
    while True:
        possible = _standing(first, changes, _of(Kind.UNLINK, sure))
        surer = _standing(first, changes, _of(Kind.UNLINK, possible))
        if len(surer) == len(sure):
            return surer, possible
        sure = surer


def _standing(first: str, changes: Sequence[Change], unlinkings: Sequence[Change]) -> list[Change]:
    """The changes by linked devices that none of `unlinkings` voids, those by earlier devices first."""
    kept: dict[str, set[bytes]] = {}
    for each in unlinkings:
        kept[each.device] = kept.get(each.device, set(each.body.kept)).intersection(each.body.kept)
    linked, standing = [first], []
    for device in linked:
        for change in changes:
            if change.signer == device and (device not in kept or change.id in kept[device]):
                standing.append(change)
                if change.body.kind == Kind.LINK and change.device not in linked:
                    linked.append(change.device)
    return standing


def _of(kind: int, changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.body.kind == kind]
