"""Opens every message at its recipient, and looks for likes and comments that should not be there."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from google.protobuf.message import Message

from overlay.delivery.gate import Passage
from overlay.peer import Peer
from overlay.wire.schema.core_pb2 import Answer, Deposit, React
from recsys.p2pcf import OPEN_KINDS
from testnet.builtin import built_in
from testnet.community import Community, Reaction
from testnet.stage import PATIENCE, open_stage

_MARK = re.compile(rb"\[private comment (\d+)\]")
_PEER_ID = re.compile(rb"12D3KooW\w{44}")


@dataclass(frozen=True)
class Deliveries:
    messages: int
    by_mail: int
    ratings: int
    misdelivered: list[str]


class Inspector:
    """Knows who reacted to what, which no peer does."""

    def __init__(self, community: Community) -> None:
        self._reactions = community.reactions
        self._authors = {post.id: post.author for post in community.posts}
        self._names: dict[str, str] = {}
        self.logged: Mapping[str, str] = {}  # the community's id for each live post
        self._raters: dict[str, set[str]] = defaultdict(set)  # of each author, in private
        for reaction in self._reactions:
            if reaction.kind not in OPEN_KINDS:
                self._raters[self._authors[reaction.post]].add(reaction.user)
        self.messages = self.by_mail = 0
        self.findings: set[str] = set()

    def watch(self, name: str, peer: Peer) -> None:
        self._names[peer.peer_id] = name
        peer.delivery.gate.taps.append(partial(self._open, name))

    def search(self, name: str, data: bytes) -> None:
        """Each private comment carries a number, which gives it away wherever it turns up."""
        for number in _MARK.findall(data):
            comment = self._reactions[int(number)]
            if name not in (comment.user, self._authors[comment.post]):
                self.findings.add(f"{name} got a comment by {comment.user} on post {comment.post}")

    def _open(self, name: str, passage: Passage) -> None:
        if passage.outbound:
            return
        message, names = passage.message, self._names
        sender = names.get(passage.peer, "a peer that is starting")
        self.messages += 1
        self.by_mail += isinstance(message, Deposit)
        self.search(name, message.SerializeToString())
        if isinstance(message, React):
            post = self.logged.get(message.post, "")
            if self._authors.get(post) != name and {each.kind for each in message.reactions} - OPEN_KINDS:
                self.findings.add(f"{name} got a reaction to post {post} from {sender}")
        for peer_id in _PEER_ID.findall(_without_open_parts(message)):
            if (rater := names.get(peer_id.decode())) in self._raters[sender] and rater != name:
                self.findings.add(f"{name} heard of {rater}, who reacted to a post by {sender}")


def _without_open_parts(message: Message) -> bytes:
    """All of a message, unknown fields included, but for the parts that rightly name a third person."""
    copy = type(message).FromString(message.SerializeToString())
    if isinstance(copy, Deposit):
        copy.ClearField("token")
    for entry in copy.entries if isinstance(copy, Answer) else ():
        entry.ClearField("replies")
        if entry.shared:
            entry.ClearField("post")
    return copy.SerializeToString()


async def inspect_messages(
    peers: int, seed: int, on_start: Callable[[str, Peer], object] | None = None
) -> Deliveries:
    """Act out the built-in community. Some authors are away at the end, so that reactions also go by mail."""
    community = built_in(peers, seed)
    community = replace(community, reactions=list(map(_marked, enumerate(community.reactions))))
    inspector = Inspector(community)
    watchers = [inspector.watch, *([on_start] if on_start else [])]
    async with open_stage(community, "private", seed, "Starting peers", on_start=watchers) as stage:
        net, inspector.logged = stage.net, stage.logged
        away = community.people[::4]
        theirs = {post.id for post in community.posts if post.author in away}
        late = {r for r in community.reactions if r.post in theirs and r.user not in away}
        await stage.play_all("Posts and reactions", [event for event in stage.events if event not in late])
        for name in away:
            await net.stop(name)
        await stage.play([reaction._replace(time=stage.events[-1].time) for reaction in sorted(late)])
        await net.start_all(away)
        await net.settle()
        await net.each(list(net.peers.values()), lambda peer: peer.timeline.refresh(PATIENCE))
        await net.settle()
        for name, peer in (net.peers | net.servers).items():
            inspector.search(name, b"".join(path.read_bytes() for path in peer.home.glob("*.sqlite*")))
    ratings = sum(reaction.kind not in OPEN_KINDS for reaction in community.reactions)
    return Deliveries(inspector.messages, inspector.by_mail, ratings, sorted(inspector.findings))


def _marked(numbered: tuple[int, Reaction]) -> Reaction:
    number, reaction = numbered
    return reaction._replace(text=f"[private comment {number}]") if reaction.kind == "comment" else reaction
