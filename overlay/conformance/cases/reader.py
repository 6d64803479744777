"""Section 9, for a reader: what the target makes of a friend's answers and deletions."""

from typing import Any

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import deletion, entry, flipped, padding, remark, some_id
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor
from overlay.wire import limits
from overlay.wire.errors import Code
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Answer, Browse, Entry, Picture


@case("9.9")
async def forged_deletion(t: Tester) -> None:
    """A Delete with a wrong signature gets BAD_SIGNATURE."""
    friend = await t.friend()
    delete = deletion(friend, some_id())
    delete.signature = flipped(delete.signature)
    await friend.refused(delete, Code.BAD_SIGNATURE)


@case("9.9")
async def deletes_the_targets_post(t: Tester) -> None:
    """A friend cannot delete the target's post, in either's name."""
    friend, post = await t.friend(), await t.post()
    delete = deletion(friend, post)
    await friend.outcome(delete)
    delete.author = t.target.peer_id
    await friend.refused(delete, Code.BAD_SIGNATURE)
    expect((await friend.request(Browse(post=post), Answer)).entries, "the post", "nothing")


@case("9.9")
async def third_partys_deletion(t: Tester) -> None:
    """A Delete of a third peer's post gets FORBIDDEN."""
    await (await t.friend()).refused(deletion(await t.stranger(), some_id()), Code.FORBIDDEN)


@case("9.10")
async def stays_deleted(t: Tester) -> None:
    """A deleted post stays out of the timeline, though a later answer holds it."""
    friend = await t.friend()
    kept, deleted = entry(friend), entry(friend)
    await friend.offer(kept, deleted)
    await friend.tell(deletion(friend, content_id(deleted.post)))
    await friend.offer(kept, deleted)
    timeline = await t.timeline()
    expect(content_id(kept.post) in timeline, "the other post", "no such post")
    expect(content_id(deleted.post) not in timeline, "no deleted post", "the deleted post")


@case("9.11")
async def passed_on(t: Tester) -> None:
    """An answer with another author's public post is taken."""
    shared = entry(await t.stranger(), public=True)
    shared.shared = 1
    await (await t.friend()).tell(Answer(entries=[shared]))


@case("9.11")
async def private_passed_on(t: Tester) -> None:
    """An answer with another author's post for friends gets FORBIDDEN, even if that is signed."""
    private = entry(author := await t.stranger())
    private.signature = author.identity.sign("post", private.post)
    await (await t.friend()).refused(Answer(entries=[private]), Code.FORBIDDEN)


@case("9.11")
async def forged_post(t: Tester) -> None:
    """An answer with a post forged in another's name gets BAD_SIGNATURE."""
    friend = await t.friend()
    forged = entry(friend, author=(await t.stranger()).peer_id, public=True)
    await friend.refused(Answer(entries=[forged]), Code.BAD_SIGNATURE)


@case("9.11")
async def forged_reply(t: Tester) -> None:
    """An answer with a reply forged in another's name gets BAD_SIGNATURE."""
    post = entry(friend := await t.friend())
    post.replies.append(remark(friend, content_id(post.post), writer=(await t.stranger()).peer_id))
    await friend.refused(Answer(entries=[post]), Code.BAD_SIGNATURE)


def _entries(author: Visitor, count: int = 1, replies: int = 0, size: int = 0, **changes: Any) -> list[Entry]:
    entries = [entry(author, **changes) for _ in range(count)]
    if size:
        entries[0].post += padding(size - len(entries[0].post))
    for number in range(replies):
        under = entries[number % count]
        under.replies.append(remark(author, content_id(under.post)))
    return entries


def _edges(past: int) -> dict[str, dict[str, Any]]:
    picture = "0" * 32
    return {
        "MAX_ENTRIES": {"count": limits.MAX_ENTRIES + past},
        "MAX_ANSWER_REPLIES": {"count": 20, "replies": limits.MAX_ANSWER_REPLIES + past},
        "MAX_POST": {"size": limits.MAX_POST + past},
        "MAX_TEXT": {"text": "t" * (limits.MAX_TEXT + past)},
        "MAX_NAME in an author's name": {"author_name": "n" * (limits.MAX_NAME + past)},
        "MAX_NAME in a content type": {"content_type": "c" * (limits.MAX_NAME + past)},
        "MAX_PICTURES": {"pictures": [Picture(id=picture)] * (limits.MAX_PICTURES + past)},
        "MAX_ALT": {"pictures": [Picture(id=picture, alt="a" * (limits.MAX_ALT + past))]},
    }


@case("9.12", each=_edges(0))
async def at_the_limit(t: Tester, shape: dict[str, Any]) -> None:
    """An answer at {} is taken."""
    friend = await t.friend()
    await friend.tell(Answer(entries=_entries(friend, **shape)))


@case("9.12", each=_edges(1))
async def past_the_limit(t: Tester, shape: dict[str, Any]) -> None:
    """An answer past {} gets TOO_LARGE."""
    friend = await t.friend()
    await friend.refused(Answer(entries=_entries(friend, **shape)), Code.TOO_LARGE)


@case(
    "9.12",
    each={
        "a time past the year 9999": {"created": 2**64 - 1},
        "a path for a picture's id": {"pictures": [Picture(id="../x")]},
    },
)
async def out_of_range(t: Tester, shape: dict[str, Any]) -> None:
    """An answer with {} gets MALFORMED."""
    friend = await t.friend()
    await friend.refused(Answer(entries=_entries(friend, **shape)), Code.MALFORMED)


@case("9.13")
async def shown(t: Tester) -> None:
    """Posts appear unchanged, though their scores are not numbers and their dates are centuries off."""
    friend, text = await t.friend(), "שלום 🌍\nsecond line"
    entries = [entry(friend, text=text, created=created) for created in (0, 2**47, 2**47)]
    for each, number in zip(entries, ("nan", "inf", "-1e30"), strict=True):
        each.score = each.popularity = float(number)
        each.basis = 2**32 - 1
    await friend.offer(*entries)
    timeline = await t.timeline()
    expect_equal("the texts", [text] * 3, [timeline.get(content_id(each.post)) for each in entries])
