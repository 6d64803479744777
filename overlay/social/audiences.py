"""Which space holds the posts for each audience."""

from overlay.social.acquaintances import PERSONAL, PUBLIC
from overlay.social.preferences import Preferences
from overlay.wire.kinds import Sort
from overlay.wire.schema.social_pb2 import Post
from overlay.wire.spaces import Space, space_of


def audience_of(post: Post) -> str:
    return PUBLIC if post.public else post.circle or PERSONAL


def audience_in(space: Space) -> str:
    return (
        space.nonce.hex() if space.sort is Sort.CIRCLE else PUBLIC if space.sort is Sort.PUBLIC else PERSONAL
    )


def circle_space(founder: str, circle: str) -> Space:
    return space_of(Sort.CIRCLE, founder, bytes.fromhex(circle))


def space_for(preferences: Preferences, author: str, audience: str) -> Space:
    """The space in which `author` writes for `audience`."""
    if audience in (PUBLIC, PERSONAL):
        return space_of(Sort.PUBLIC if audience == PUBLIC else Sort.FRIENDS, author)
    return circle_space(preferences.get(f"circle/{audience}", {}).get("founder", author), audience)
