"""What the peers have acknowledged, kept outside them, and the check of it against what they hold."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeVar

from overlay.wire.limits import MAX_WRITER_REPLIES
from recsys.errors import UserError
from testnet.chaos.fleet import Member

K = TypeVar("K", bound=Hashable)

EVERYTHING = "order=newest&limit=100000"


class Expected(Enum):
    PRESENT = "acknowledged"
    ABSENT = "taken back, and that was acknowledged"
    EITHER = "the peer died before it replied"


class Reaction(NamedTuple):
    peer: str
    kind: str
    text: str


@dataclass
class Written:
    author: str
    text: str
    expected: Expected = Expected.PRESENT


@dataclass
class Findings:
    posts: int = 0
    reactions: int = 0
    taken_back: int = 0
    lost: list[str] = field(default_factory=list)
    duplicated: list[str] = field(default_factory=list)
    revived: list[str] = field(default_factory=list)

    def compare(self, expected: Mapping[K, Expected], found: Counter[K], where: str) -> None:
        for thing, state in expected.items():
            if state is Expected.PRESENT and not found[thing]:
                self.lost.append(f"{thing} is missing from {where}")
            elif state is Expected.ABSENT and found[thing]:
                self.revived.append(f"{thing} is still in {where}")
        self.note_repeats(found, where)

    def note_repeats(self, found: Counter[K], where: str) -> None:
        self.duplicated += [f"{thing} is {n} times in {where}" for thing, n in found.items() if n > 1]


class Ledger:
    """Each action goes to a peer's API, and counts as acknowledged only once the peer has replied."""

    def __init__(self) -> None:
        self.posts: dict[str, Written] = {}
        self.reactions: defaultdict[str, dict[Reaction, Expected]] = defaultdict(dict)
        self._texts = 0

    def standing(self) -> int:
        """Acknowledged reactions that the check will look for."""
        return self._count(Expected.PRESENT)

    def posts_by(self, peer: Member) -> list[str]:
        return [post for post, written in self.posts.items() if written.author == peer.peer_id]

    async def publish(self, peer: Member) -> str:
        text = self._new_text("post")
        post: str = (await peer.post("/posts", text=text))["id"]
        self.posts[post] = Written(peer.peer_id, text)
        return post

    async def delete(self, peer: Member, post: str) -> None:
        if self.posts[post].expected is Expected.PRESENT:
            self.posts[post].expected = Expected.EITHER
            await peer.call("DELETE", f"/posts/{post}")
            self.posts[post].expected = Expected.ABSENT

    async def react(self, peer: Member, post: str, kind: str) -> None:
        reactions = self.reactions[post]
        if kind == "reply" and len(reactions) >= MAX_WRITER_REPLIES:
            kind = "comment"  # past its limit, an author would be right to refuse a reply
        reaction = Reaction(peer.peer_id, kind, "" if kind == "like" else self._new_text(kind))
        if reactions.get(reaction) is not Expected.PRESENT:
            reactions[reaction] = Expected.EITHER
        if kind == "reply":
            await peer.post(f"/posts/{post}/replies", text=reaction.text)
        else:
            await peer.post(f"/posts/{post}/reactions", kind=kind, text=reaction.text)
        reactions[reaction] = Expected.PRESENT

    async def unreact(self, peer: Member, post: str) -> None:
        reactions = self.reactions[post]
        own = [each for each in reactions if each.peer == peer.peer_id and each.kind != "reply"]
        reactions |= {each: Expected.EITHER for each in own if reactions[each] is Expected.PRESENT}
        await peer.call("DELETE", f"/posts/{post}/reactions")
        reactions |= dict.fromkeys(own, Expected.ABSENT)

    async def check(self, peers: Sequence[Member], friends: Mapping[str, set[str]]) -> Findings:
        """Every post at its author and in each friend's cache, and every reaction at its post's author."""
        states = Counter(written.expected for written in self.posts.values())
        taken_back = states[Expected.ABSENT] + self._count(Expected.ABSENT)
        findings = Findings(states[Expected.PRESENT], self.standing(), taken_back)
        for peer in peers:
            authors = {peer.peer_id, *friends[peer.peer_id]}
            expected = {
                each.text: each.expected
                for post, each in self.posts.items()
                if each.author in authors and not self._has_done_with(peer, post)
            }
            items = (await peer.get(f"/timeline?{EVERYTHING}"))["items"]
            findings.compare(expected, Counter(item["text"] for item in items), f"{peer.name}'s timeline")
            for post in self.posts_by(peer):
                if self.posts[post].expected is Expected.PRESENT:
                    where = f"{peer.name}'s '{self.posts[post].text}'"
                    findings.compare(self.reactions[post], await _received(peer, post), where)
            notices = await peer.get("/notifications?limit=100000")
            told = Counter(
                (each["peer_id"], each["kind"], each["post"], each["text"])
                for each in notices
                if each["kind"] != "refused"  # two replies to one deleted post are refused in the same words
            )
            findings.note_repeats(told, f"{peer.name}'s notifications")
        return findings

    def _has_done_with(self, peer: Member, post: str) -> bool:
        """A post that someone has reacted to did reach them, and its author may stop offering it."""
        standing = self.posts[post].expected is Expected.PRESENT
        return standing and any(reaction.peer == peer.peer_id for reaction in self.reactions[post])

    def _count(self, state: Expected) -> int:
        return sum(
            list(self.reactions[post].values()).count(state)
            for post, written in self.posts.items()
            if written.expected is Expected.PRESENT
        )

    def _new_text(self, kind: str) -> str:
        self._texts += 1
        return f"synthetic {kind} {self._texts}"


async def _received(author: Member, post: str) -> Counter[Reaction]:
    try:
        reactions, thread = await author.get(f"/posts/{post}/reactions"), await author.get(f"/posts/{post}")
    except UserError:
        return Counter()  # the post itself is lost
    return Counter(
        [Reaction(each["peer_id"], each["kind"], each["text"]) for each in reactions]
        + [Reaction(each["writer"], "reply", each["text"]) for each in thread["replies"]]
    )
