"""A bridge that mirrors a forum's articles as posts, and carries replies back. It can stop at any point."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import trio

from overlay import Peer, open_peer

LOOPBACK = ["/ip4/127.0.0.1/tcp/0"]


@dataclass
class Memory:
    """A real bridge keeps this on disk."""

    cursor: int = 0
    carried: set[str] = field(default_factory=set)  # the ids of replies


def mirror(peer: Peer, forum: dict[int, tuple[str, str]]) -> dict[str, int]:
    """Safe to repeat: a key that was used before gives the same post, edited if its text is new."""
    articles = {}
    for number, (date, text) in forum.items():
        created = datetime.fromisoformat(date).timestamp()
        articles[peer.posts.publish(text, key=f"forum/{number}", created=created)] = number
    return articles


async def carry_one_reply(peer: Peer, articles: dict[str, int], memory: Memory) -> None:
    with peer.events(after=memory.cursor) as events:
        async for event in events:
            if event.kind == "reply" and event.post in articles and peer.archive.get(event.post):
                for reply in (await peer.reading.thread(event.post)).replies:
                    if reply.id not in memory.carried:
                        number = articles[event.post]
                        print(f"to the forum, under {number}: {reply.writer_name} says {reply.text}")
                        memory.carried.add(reply.id)
            # The cursor moves last, so a crash may repeat an event but loses none.
            memory.cursor = event.cursor
            if memory.carried:
                return  # a real bridge goes on


async def main(folder: str) -> None:
    forum = {
        17: ("2024-03-01T09:00Z", "Welcome to the choir"),
        18: ("2024-03-14T18:30Z", "Rehearsal on Friday"),
    }
    memory = Memory()
    async with open_peer(f"{folder}/bob", name="bob", listen=LOOPBACK, server=True) as bob:
        async with open_peer(
            f"{folder}/bridge", name="forum", listen=LOOPBACK, bootstrap=bob.addrs
        ) as bridge:
            await bridge.friends.accept(bob.friends.invite())
            mirror(bridge, forum)
            forum[18] = (forum[18][0], "Rehearsal on Saturday")
            mirror(bridge, forum)
            with bob.events(after=0) as events:
                async for _ in events:
                    posts = bob.timeline.page(order="newest").items
                    if len(posts) == 2 and posts[0].edited:
                        break

        # The bridge is down when Bob replies.
        for post in posts:
            print(
                datetime.fromtimestamp(post.created, UTC).date(), post.text + " (edited)" * bool(post.edited)
            )
        bob.replies.add(posts[0].id, "I will be there")

        async with open_peer(f"{folder}/bridge", listen=LOOPBACK) as bridge:
            await carry_one_reply(bridge, mirror(bridge, forum), memory)


with TemporaryDirectory() as folder:
    trio.run(main, folder)
