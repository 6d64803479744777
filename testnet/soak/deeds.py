"""What the soak's people do. Each deed names another peer that must come to see it."""

import hashlib
import io
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from random import Random

from PIL import Image

from overlay.peer import Peer
from overlay.social.images import prepare_picture
from overlay.timeline.items import Item
from overlay.wire.limits import PIECE
from testnet.network import Testnet
from testnet.soak.receipts import Receipts

_PEOPLE_PER_CIRCLE = 20  # one circle for so many of the testnet's people
_MEMBERS = 10  # who stay throughout. Guests come and go
_CORRESPONDENTS = 2
_AWAY = 0.1  # the share of peers that are stopped at any time

Deed = Callable[[], Awaitable[None]]


@dataclass
class _Circle:
    id: str
    members: list[str]  # the first is its organiser
    guests: list[str] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)  # guests who are about to be removed
    former: set[str] = field(default_factory=set)
    joining: bool = False

    @property
    def active(self) -> list[str]:
        return self.members + self.guests


class Deeds:
    def __init__(self, net: Testnet, receipts: Receipts, rng: Random) -> None:
        self._net, self._receipts, self._rng = net, receipts, rng
        self._ids = {name: peer.peer_id for name, peer in net.peers.items()}
        self._names = sorted(net.peers)
        self._friends = {
            name: sorted(net.names[friend] for friend in peer.people.members())
            for name, peer in net.peers.items()
        }
        # A restart frees whatever a peer has leaked, so half of them never stop, and nor do the servers.
        self._restless = self._names[::2]
        self._away: deque[str] = deque()
        self._circles: list[_Circle] = []
        self.restarts = 0
        self.churn = self._come_and_go, self._change_guests

    async def found_circles(self) -> None:
        for number in range(max(len(self._names) // _PEOPLE_PER_CIRCLE, 2)):
            members = self._rng.sample(self._names, min(_MEMBERS, len(self._names) // 2))
            organiser = self._net.peers[members[0]]
            circle = _Circle(organiser.circles.create(f"Circle {number}").id, members)
            for name in members[1:]:
                await self._net.peers[name].friends.accept(organiser.circles.invite(circle.id))
            self._circles.append(circle)

    def deck(self) -> list[Deed]:
        """Each deed as often as it is done in a hundred, shuffled."""
        shares: dict[Deed, int] = {
            self._read: 36,
            self._post: 18,
            self._post_in_circle: 14,
            self._send_file: 6,
            self._send_picture: 6,
            self._write_privately: 12,
            self._change_guests: 3,
            self._come_and_go: 5,
        }
        deck = [deed for deed, share in shares.items() for _ in range(share)]
        self._rng.shuffle(deck)
        return deck

    async def bring_all_back(self) -> None:
        while self._away:
            await self._net.start(self._away.popleft())

    async def _come_and_go(self) -> None:
        await self._net.stop(name := self._online(self._restless))
        self._away.append(name)
        if len(self._away) > _AWAY * len(self._names):
            await self._net.start(self._away.popleft())
            self.restarts += 1

    async def _read(self) -> None:
        """Fetch a timeline, like two of its posts, and reply to one."""
        peer = self._net.peers[name := self._online(self._names)]
        items = [item for item in await peer.timeline.fetch(10) if self._may_answer(name, item)]
        for item in items[:2]:
            self._like(name, item)
        for item in items[:1]:
            self._reply(name, item)

    def _may_answer(self, name: str, item: Item) -> bool:
        """In a circle, both must still take part, or a removal could stop it from reaching the author."""
        author = self._net.names[item.author]
        for circle in self._circles:
            if circle.id == item.audience:
                return author != name and {name, author} <= {*circle.active}
        return author in self._friends[name]

    def _like(self, name: str, item: Item) -> None:
        async def has_it(author: Peer) -> bool:
            return (self._ids[name], "like") in [
                (each.peer_id, each.kind) for each in author.ratings.of(post)
            ]

        self._net.peers[name].reactions.add(post := item.id)
        self._receipts.expect("likes", name, self._net.names[item.author], has_it, item.audience)

    def _reply(self, name: str, item: Item) -> None:
        async def has_it(author: Peer) -> bool:
            return text in [reply.text for reply in (await author.reading.thread(post)).replies]

        self._net.peers[name].replies.add(post := item.id, text := self._text())
        self._receipts.expect("replies", name, self._net.names[item.author], has_it, item.audience)

    async def _post(self) -> None:
        self._publish("posts", *self._among_friends())

    async def _post_in_circle(self) -> None:
        self._publish("circle_posts", *self._in_circle())

    def _publish(self, kind: str, name: str, witness: str, circle: str) -> None:
        async def has_it(reader: Peer) -> bool:
            return reader.archive.find(post).text == text

        post = self._net.peers[name].posts.publish(text := self._text(), circle=circle)
        self._receipts.expect(kind, name, witness, has_it, circle)

    async def _send_file(self) -> None:
        async def has_it(reader: Peer) -> bool:
            return hashlib.sha256(await reader.files.open(post).read()).digest() == digest

        name, witness, circle = self._rng.choice([self._among_friends, self._in_circle])()
        peer, data = self._net.peers[name], self._rng.randbytes(self._rng.randint(1, 4 * PIECE))
        digest, file = hashlib.sha256(data).digest(), await peer.attachments.add(data, "minutes.pdf")
        post = peer.posts.publish(self._text(), circle=circle, files=[file])
        self._receipts.expect("files", name, witness, has_it, circle)

    async def _send_picture(self) -> None:
        async def has_it(reader: Peer) -> bool:
            (shown,) = reader.archive.find(post).post.pictures
            return hashlib.sha256(await reader.reading.picture(post, shown.id)).digest() == digest

        name, witness, circle = self._rng.choice([self._among_friends, self._in_circle])()
        Image.frombytes("L", (200, 200), self._rng.randbytes(200 * 200)).save(file := io.BytesIO(), "PNG")
        picture = prepare_picture(file.getvalue())
        digest = hashlib.sha256(picture.data).digest()
        post = self._net.peers[name].posts.publish(self._text(), circle=circle, pictures=[picture])
        self._receipts.expect("pictures", name, witness, has_it, circle)

    async def _write_privately(self) -> None:
        name = self._online(self._names)
        self._message(name, self._rng.choice(self._friends[name][:_CORRESPONDENTS]))

    def begin_conversations(self, name: str) -> None:
        for friend in self._friends[name][:_CORRESPONDENTS]:
            self._message(name, friend)

    def _message(self, name: str, friend: str) -> None:
        async def has_it(reader: Peer) -> bool:
            return reader.messages.get(message).text == text

        message = self._net.peers[name].messages.send(self._ids[friend], text := self._text())
        self._receipts.expect("messages", name, friend, has_it)

    async def _change_guests(self) -> None:
        """In each circle, one guest after another joins, takes part, falls silent and is removed."""
        self._circles.append(circle := self._circles.pop(0))
        # A removal revokes the invite, so it must not overtake someone who is joining with it.
        if circle.joining or circle.members[0] not in self._net.peers:
            return
        # A removal may rightly stop what is on its way to or from the guest, and that would count as lost.
        busy = self._receipts.busy_in(circle.id)
        for guest in [name for name in circle.silent if name not in busy]:
            self._remove(circle, guest)
            busy.add(guest)
        if circle.guests:
            circle.silent.append(circle.guests.pop())
        elif outside := self._net.peers.keys() - {*circle.members, *circle.silent, *busy}:
            await self._join(circle, self._rng.choice(sorted(outside - circle.former or outside)))

    async def _join(self, circle: _Circle, guest: str) -> None:
        async def is_in(peer: Peer) -> bool:
            if joined := peer.circles.get(circle.id).state == "member":
                circle.guests.append(guest)
                circle.joining = False
            return joined

        invite = self._net.peers[circle.members[0]].circles.invite(circle.id)
        await self._net.peers[guest].friends.accept(invite)
        circle.joining = True
        self._receipts.expect("joins", circle.members[0], guest, is_in, circle.id)

    def _remove(self, circle: _Circle, guest: str) -> None:
        async def is_out(peer: Peer) -> bool:
            return peer.circles.get(circle.id).state == "removed"

        circle.silent.remove(guest)
        circle.former.add(guest)
        self._net.peers[circle.members[0]].circles.remove(circle.id, self._ids[guest])
        self._receipts.expect("removals", circle.members[0], guest, is_out, circle.id)

    def _among_friends(self) -> tuple[str, str, str]:
        """A writer, a witness who may be away, and no circle."""
        return (name := self._online(self._names)), self._rng.choice(self._friends[name]), ""

    def _in_circle(self) -> tuple[str, str, str]:
        circle = self._rng.choice([each for each in self._circles if self._net.peers.keys() & each.active])
        name = self._online(circle.active)
        return name, self._rng.choice([other for other in circle.active if other != name]), circle.id

    def _online(self, names: list[str]) -> str:
        return self._rng.choice([name for name in names if name in self._net.peers])

    def _text(self) -> str:
        return f"A post of ordinary length, about something that happened today: {self._rng.random()}"
