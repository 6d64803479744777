"""How much each home holds."""

from typing import NamedTuple

from overlay.wire import limits
from recsys.describers.host import MAX_CAPACITY
from recsys.pooling.floors import MAX_ITEMS


class Sizes(NamedTuple):
    friends: int
    friends_posts: int  # by each of them
    posts: int  # our own, for friends or public
    reactions: int  # to those
    members: int  # of the main circle, at its fullest. Half as many again have been removed
    circle_posts: int  # there, with as many replies. Some are polls, events or pins, or have a file
    thread: int  # replies to one of them
    circles: int  # further ones of a tenth of the size, of which half are closed
    conversations: int
    messages: int  # in the longest one, and as many in all the others together
    likes: int  # by us, with a fifth as many replies
    pictures: int  # that we posted, with a fifth as many files, edits and deletions
    settings: int  # of each kind: muted words, muted people, blocked people, topics shown less
    devices: int  # that were linked. All but two have been revoked
    hosted: int  # listings of others, for Discover
    pools: int  # by invite, and as many in the main circle
    items: int  # in each pool, of which we rated half


SIZES = {
    "new": Sizes(
        friends=5, friends_posts=20, posts=20, reactions=40, members=14, circle_posts=40, thread=20,
        circles=0, conversations=2, messages=20, likes=10, pictures=5, settings=1, devices=0, hosted=20,
        pools=1, items=50,
    ),
    "old": Sizes(
        friends=500, friends_posts=50, posts=20_000, reactions=500_000, members=200, circle_posts=20_000,
        thread=limits.MAX_REPLIES - 20,  # which leaves room for the timed replies
        circles=20, conversations=100, messages=20_000, likes=10_000, pictures=1000, settings=40, devices=6,
        hosted=MAX_CAPACITY, pools=5, items=MAX_ITEMS,
    ),
}  # fmt: skip
