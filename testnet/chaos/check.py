"""The ledger, held against what each peer shows."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from recsys.errors import UserError
from testnet.chaos.audiences import Circle
from testnet.chaos.fleet import Member, together
from testnet.chaos.ledger import Expected, Ledger, Reaction

K = TypeVar("K", bound=Hashable)

EVERYTHING = "order=newest&limit=100000"


@dataclass
class Findings:
    lost: list[str] = field(default_factory=list)
    duplicated: list[str] = field(default_factory=list)
    revived: list[str] = field(default_factory=list)
    wrongly_shown: list[str] = field(default_factory=list)
    wrong_rosters: list[str] = field(default_factory=list)
    unequal: list[str] = field(default_factory=list)

    def faults(self) -> list[str]:
        first = self.wrongly_shown + self.wrong_rosters
        return first + self.lost + self.duplicated + self.revived + self.unequal

    def compare(self, expected: Mapping[K, Expected], found: Counter[K], where: str) -> None:
        for thing, state in expected.items():
            if state is Expected.PRESENT and not found[thing]:
                self.lost.append(f"{thing} is missing from {where}")
            elif state is Expected.ABSENT and found[thing]:
                self.revived.append(f"{thing} is still in {where}")
        self.note_repeats(found, where)

    def note_repeats(self, found: Counter[K], where: str) -> None:
        self.duplicated += [f"{thing} is {n} times in {where}" for thing, n in found.items() if n > 1]


async def holdings(peer: Member) -> list[Any]:
    """Every post that the peer shows, each with all its replies."""
    return [
        await peer.get(f"/posts/{item['id']}") if item["reply_count"] > len(item["replies"]) else item
        for item in (await peer.get(f"/timeline?{EVERYTHING}"))["items"]
    ]


async def listed_members(peer: Member, circle: Circle) -> set[str]:
    """Nobody, if the peer does not count itself in."""
    if not any(each["id"] == circle.id and each["state"] == "member" for each in await peer.get("/circles")):
        return set()
    return {member["peer_id"] for member in await peer.get(f"/circles/members?circle={circle.id}")}


async def check(ledger: Ledger, peers: Sequence[Member]) -> Findings:
    """Every post and reply at its readers and nobody else, and every private reaction at its author."""
    findings, shown = Findings(), dict[Member, list[Any]]()

    async def examine(peer: Member) -> None:
        shown[peer] = await holdings(peer)
        ledger.note_shown(peer, shown[peer])
        _check_threads(ledger, peer, shown[peer], findings)
        await _check_reactions(ledger, peer, findings)
        for circle in ledger.audiences.circles.values():
            expected = circle.members if peer.peer_id in circle.members else set()
            if (listed := await listed_members(peer, circle)) != expected:
                wrong = ", ".join(each.name for each in peers if each.peer_id in listed ^ expected)
                findings.wrong_rosters.append(f"{peer.name} is wrong on whether {circle.name} has {wrong}")

    await together(peers, examine)
    findings.wrongly_shown, findings.unequal = sorted(ledger.wrongly_shown), _differences(ledger, shown)
    return findings


def _check_threads(ledger: Ledger, peer: Member, items: list[Any], findings: Findings) -> None:
    due = {
        post: written
        for post, written in ledger.posts.items()
        if peer.peer_id in ledger.audiences.readers(written.author, written.audience)
    }
    expected = {written.text: written.expected for written in due.values()}
    findings.compare(expected, Counter(item["text"] for item in items), f"{peer.name}'s timeline")
    for item in items:
        if item["id"] in due:
            reactions = ledger.reactions_to(item["id"])
            replies = {each.text: state for each, state in reactions.items() if each.kind == "reply"}
            found = Counter(reply["text"] for reply in item["replies"])
            findings.compare(replies, found, f"the thread of '{item['text']}' at {peer.name}")


async def _check_reactions(ledger: Ledger, author: Member, findings: Findings) -> None:
    for post in ledger.posts_by(author):
        private = {each: state for each, state in ledger.reactions_to(post).items() if each.kind != "reply"}
        if private and ledger.posts[post].expected is Expected.PRESENT:
            where = f"{author.name}'s '{ledger.posts[post].text}'"
            findings.compare(private, await _received(author, post), where)
    told = Counter(
        (each["peer_id"], each["kind"], each["post"], each["text"])
        for each in await author.get("/notifications?limit=100000")
        if each["kind"] != "refused"  # two reactions to one deleted post are refused in the same words
    )
    findings.note_repeats(told, f"{author.name}'s notifications")


async def _received(author: Member, post: str) -> Counter[Reaction]:
    try:
        reactions = await author.get(f"/posts/{post}/reactions")
    except UserError:
        return Counter()  # the post itself is lost
    return Counter(Reaction(post, each["peer_id"], each["kind"], each["text"]) for each in reactions)


def _differences(ledger: Ledger, shown: Mapping[Member, list[Any]]) -> list[str]:
    """A post's readers must agree on it and on its replies' order, even where the ledger allows either."""
    threads: defaultdict[tuple[str, str, str], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for peer, items in shown.items():
        for item in items:
            replies = tuple(reply["id"] for reply in item["replies"])
            threads[item["author"], item["audience"], item["text"]][peer.peer_id] = replies
    differences = []
    for (author, audience, text), views in threads.items():
        readers, camps = ledger.audiences.readers(author, audience), defaultdict(list)
        for peer in shown:
            if peer.peer_id in readers:
                camps[views.get(peer.peer_id)].append(peer.name)
        if len(camps) > 1:
            differences.append(f"'{text}' differs between " + " and ".join(map("+".join, camps.values())))
    return differences
