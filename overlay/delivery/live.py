"""Live requests: find a peer, keep one stream to it per protocol, and wait for its reply."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

import trio
from google.protobuf.message import Message

from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.envelopes import Opener
from overlay.delivery.events import Happened
from overlay.delivery.gate import Gate
from overlay.delivery.link import Link
from overlay.delivery.rosters import Rosters
from overlay.wire import limits
from overlay.wire.cards import first_device
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.records import M
from overlay.wire.rules import Rule
from overlay.wire.rules.core import MAIL, SOCIAL
from overlay.wire.rules.history import HISTORY
from overlay.wire.schema.core_pb2 import Card, Frame
from overlay.wire.transport import Stream, Transport

_CONNECT_SECONDS = 30
_AWAY = "That peer cannot be reached now. Try again when it is online."
_MAX_LINKS = 2048  # the oldest go first


class Live:
    def __init__(
        self, context: Context, transport: Transport, gate: Gate, directory: Directory, rosters: Rosters
    ) -> None:
        self._rosters = rosters
        self._context, self._transport, self._gate, self._directory = context, transport, gate, directory
        self._links: dict[tuple[str, str], Link] = {}
        self._dialling: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._failed_at: dict[str, float] = {}
        self.counts: Counter[str] = Counter()

    async def request(
        self,
        peer: str,
        message: Message,
        reply: type[M],
        seconds: float = limits.FRAME_SECONDS,
        via: str = "",
    ) -> M:
        """Send `message` to any one of a person's devices, and return the reply.

        With `via`, an address, `peer` names the one device that is there, such as a server.
        Raises `Withheld`, `Unreachable` or `Refused`.
        """
        rule = self._gate.check_outbound(peer, message)
        exact = bool(via) or rule.by_device
        if peer == (self._context.device if exact else self._context.me):
            answer = await self._ask_self(peer, rule, message)
        else:
            try:
                if exact:
                    answer = await self._ask(peer, peer, rule, message, seconds, via)
                else:
                    answer = await self._ask_person(peer, rule, message, seconds)
            except Unreachable:
                self._directory.lost(peer)
                raise
            except Violation as error:
                raise Unreachable(f"The reply was not valid: {error}.") from None
        assert isinstance(answer, reply)
        return answer

    async def _ask_person(self, person: str, rule: Rule, message: Message, seconds: float) -> Message:
        tried: set[str] = set()
        failure: Exception | None = None
        # Looking for one device can bring news of others.
        while left := [each for each in self._rosters.of(person).active if each not in tried]:
            device = left[0] if len(left) == 1 else await self._first_to_answer(left, rule.protocol)
            tried.update([device] if device else left)
            try:
                if device:
                    answer = await self._ask(person, device, rule, message, seconds)
                    if self._rosters.acts_for(device, person):
                        return answer
            except Unreachable as error:
                failure = failure if isinstance(failure, Refused) else error
            except Refused as refusal:
                if refusal.code != Code.UNAVAILABLE:  # what one device cannot do now, another may
                    raise
                failure = refusal
            if person not in tried and tried.issuperset(self._rosters.of(person).active):
                tried.add(person)
                await self.look_up(person)
        raise failure or Unreachable(_AWAY)

    async def _first_to_answer(self, devices: Sequence[str], protocol: str) -> str:
        """Empty if none does."""
        answered = [
            each for each in devices if (link := self._links.get((each, protocol))) and not link.closed
        ]

        async def dial(device: str) -> None:
            with suppress(Unreachable, Violation):
                await self._connect(device, protocol, "")
                answered.append(device)
                nursery.cancel_scope.cancel()

        if not answered:
            async with trio.open_nursery() as nursery:
                for device in devices:
                    nursery.start_soon(dial, device)
        return answered[0] if answered else ""

    async def _ask(
        self, peer: str, device: str, rule: Rule, message: Message, seconds: float, via: str = ""
    ) -> Message:
        link = self._links.get((device, rule.protocol))
        if link and not link.closed:
            try:
                return await self._exchange(link, peer, device, rule, message, seconds)
            except Unreachable:
                pass  # the stream may have died unnoticed, and a repeat is harmless
        link = await self._connect(device, rule.protocol, via)
        if not (via or rule.by_device or self._rosters.acts_for(device, peer)):
            raise Unreachable(_AWAY)  # on the way, we have learnt that it was revoked
        return await self._exchange(link, peer, device, rule, message, seconds)

    async def _exchange(
        self, link: Link, peer: str, device: str, rule: Rule, message: Message, seconds: float
    ) -> Message:
        if link.shown != self._roster_to_show(rule.protocol):
            await self._greet(link, device, rule.protocol, seconds)
        request = self._gate.seal_request(peer, link.end, message, *self._return_address(peer, rule))
        frame = await link.exchange(request, seconds)
        self._directory.heard(peer)
        if frame.HasField("error"):
            self._learn_own(frame)
            if frame.error.code == Code.UNKNOWN_DEVICE:
                link.shown = b""
            raise Refused(frame.error.code, frame.error.reason[: limits.MAX_REASON])
        return self._gate.open_reply(peer, link.end, message, frame)

    def _roster_to_show(self, protocol: str) -> bytes:
        """Our roster of devices, or nothing if the other peer would assume just what it says.

        Whoever holds our history or mail always gets it. They keep the first recovery words that they see for
        a person, so ours must reach them before a thief can name others.
        """
        simple = self._rosters.own.simple and protocol not in (HISTORY, MAIL)
        return b"" if simple else self._directory.own.devices

    async def _greet(self, link: Link, device: str, protocol: str, seconds: float) -> None:
        """Swap cards. Ours shows for whom this device acts, and which of that person's others are revoked."""
        shown = self._roster_to_show(protocol)
        reply = await link.exchange(Frame(card=self._directory.signed if shown else b""), seconds)
        link.end.box_key, link.shown = self._directory.learn(reply.card, device).box_key, shown
        self._learn_own(reply)

    def _learn_own(self, reply: Frame) -> None:
        if reply.devices:
            with suppress(Violation):
                self._rosters.learn(self._context.me, reply.devices)

    async def _ask_self(self, peer: str, rule: Rule, message: Message) -> Message:
        """A server is sometimes the mailbox of its own friend, and a coordinator polls its own pool."""
        envelope = self.seal(peer, self._context.identity.box_public, rule, message)
        try:
            return await self._gate.admit(self._gate.open_mail(envelope), rule.protocol)
        except Violation as error:
            raise Refused(error.code, str(error)) from None

    def seal(self, peer: str, key: bytes, rule: Rule, message: Message) -> bytes:
        """An envelope for mail."""
        return self._gate.seal_mail(peer, key, message, *self._return_address(peer, rule))

    def _return_address(self, peer: str, rule: Rule) -> tuple[bytes, bytes]:
        """Our card and a token, which the recipient of a durable message needs to acknowledge it by mail."""
        if not rule.durable:
            return b"", b""
        # A receipt gets no answer. It also goes to strangers, who must not gain a token in their own name.
        return self._directory.signed, b"" if rule.kind == "Receipt" else self._directory.token_for(peer)

    async def _connect(self, peer: str, protocol: str, via: str) -> Link:
        began = trio.current_time()
        async with self._dialling.setdefault(peer, trio.Lock()):
            link = self._links.get((peer, protocol))
            if link and not link.closed:
                return link
            # Whoever queued behind a failed dial shares its result.
            if self._failed_at.get(peer, -float("inf")) <= began:
                try:
                    with trio.move_on_after(_CONNECT_SECONDS):
                        return await self._start_link(peer, protocol, await self._open(peer, protocol, via))
                except Unreachable:
                    pass
                self._note_failure(peer)
            raise Unreachable(_AWAY)

    def _note_failure(self, peer: str) -> None:
        self._failed_at = {other: at for other, at in self._failed_at.items() if other in self._dialling}
        self._failed_at[peer] = trio.current_time()

    async def open_stream(self, person: str, protocol: str) -> Stream:
        """To any one of a person's devices."""
        tried: set[str] = set()
        failure = Unreachable(_AWAY)
        while left := [each for each in self._rosters.of(person).active if each not in tried]:
            tried.add(left[0])
            try:
                return await self._open(left[0], protocol, "")
            except Unreachable as error:
                failure = error
        raise failure

    async def _open(self, device: str, protocol: str, via: str) -> Stream:
        """The DHT is costly, so it is asked only when the remembered addresses fail."""
        card = self._directory.device_card(device)
        known = [*([via] if via else ()), *(card.addrs if card else ())]
        try:
            return await self._transport.open(device, known, protocol)
        except Unreachable:
            found = list(card.addrs) if (card := await self.look_up_device(device)) else []
            if set(found) <= set(known):
                raise
        stream = await self._transport.open(device, found, protocol)
        self.counts["found_by_dht"] += 1
        return stream

    async def look_up(self, person: str) -> Card | None:
        """The newer of the DHT's card and the one that we hold, or None if the DHT has none."""
        if signed := await self._transport.lookup(person):
            self._directory.learn(signed, person)
        return self._directory.card(person) if signed else None

    async def look_up_device(self, device: str) -> Card | None:
        for name in (device, first_device(device)):
            if not (signed := await self._transport.lookup(name)):
                return None
            if self._directory.learn(signed, device).peer_id == device:
                break
        return self._directory.device_card(device)

    async def find_card(self, device: str, addrs: Sequence[str]) -> bytes | None:
        """The signed card of a further device of someone's, from the DHT or from the device itself."""
        with suppress(Unreachable, Violation), trio.move_on_after(_CONNECT_SECONDS):
            if not await self.look_up_device(device):
                await self._start_link(device, SOCIAL, await self._transport.open(device, addrs, SOCIAL))
        return self._directory.signed_card(device)

    async def ask_for_card(self, person: str) -> Card:
        """Learn a present card of a person's from themselves. Raises `Unreachable` or `Violation`."""
        device = await self._first_to_answer(self._rosters.of(person).active, SOCIAL)
        if device and (link := self._links.get((device, SOCIAL))):
            reply = await link.exchange(Frame(card=b""), limits.FRAME_SECONDS)
            return self._directory.learn(reply.card, device)
        raise Unreachable(_AWAY)

    async def _start_link(self, device: str, protocol: str, stream: Stream) -> Link:
        link = Link(stream, Opener(self._context.identity, device), self._context.deadlines)
        self._context.spawn(self._keep, (device, protocol), link)
        try:
            if (card := self._directory.device_card(device)) is None:
                await self._greet(link, device, protocol, _CONNECT_SECONDS)
            else:
                link.end.box_key = card.box_key
        except BaseException:
            link.close()
            raise
        if len(self._links) >= _MAX_LINKS:
            self._links.pop(next(iter(self._links))).close()
        self._links[device, protocol] = link
        return link

    async def _keep(self, key: tuple[str, str], link: Link) -> None:
        await link.read_replies()
        if self._links.get(key) is link:
            del self._links[key]
            if key[1] == HISTORY:
                self._context.emit(Happened.HUNG_UP, key[0])

    def close_streams(self, peer: str) -> None:
        for key in [key for key in self._links if key[0] == peer]:
            self._links.pop(key).close()

    async def hang_up(self, peer: str) -> None:
        self.close_streams(peer)
        await self._transport.disconnect(peer)
