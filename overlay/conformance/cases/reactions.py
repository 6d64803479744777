"""Sections 10 and 11: reactions, replies and pictures."""

from typing import Any

import trio

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import QUIET
from overlay.conformance.records import by_id, entry, flipped, react, remark, some_id
from overlay.conformance.tester import Tester
from overlay.wire import limits
from overlay.wire.errors import Code
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Answer, Browse, GetPicture, React, Reply, Signed


@case("10.1")
async def replaces(t: Tester) -> None:
    """A friend's later React replaces the earlier one."""
    friend, post = await t.friend(), await t.post(public=True)
    await friend.tell(react(post, "like"))
    await friend.tell(react(post, "share"))
    expect_equal("the reactions", ["share"], await t.reactions(post, friend))


@case(
    "10.2",
    each={
        "empty": "",
        "in upper case": "Like",
        "33 letters": "k" * 33,
        "'reply'": "reply",
        "two lines": "like\n",
    },
)
async def bad_kind(t: Tester, kind: str) -> None:
    """A reaction whose kind is {} gets MALFORMED."""
    await (await t.friend()).refused(react(await t.post(), kind), Code.MALFORMED)


@case("10.2")
async def unknown_kind(t: Tester) -> None:
    """A reaction of an unknown kind, 32 characters long, is taken."""
    await (await t.friend()).tell(react(await t.post(), "an-app-s-own-kind-0".ljust(32, "x")))


@case("10.3")
async def most_reactions(t: Tester) -> None:
    """A React at MAX_REACTIONS and MAX_REMARK is taken."""
    kinds = ["comment"] * limits.MAX_REACTIONS
    await (await t.friend()).tell(react(await t.post(), *kinds, text="c" * limits.MAX_REMARK))


@case("10.3", each={"MAX_REACTIONS": (limits.MAX_REACTIONS + 1, 1), "MAX_REMARK": (1, limits.MAX_REMARK + 1)})
async def too_many_reactions(t: Tester, pair: tuple[int, int]) -> None:
    """A React past {} gets TOO_LARGE."""
    message = react(await t.post(), *["comment"] * pair[0], text="c" * pair[1])
    await (await t.friend()).refused(message, Code.TOO_LARGE)


@case("10.4")
async def shares_private(t: Tester) -> None:
    """A share of a post for friends gets FORBIDDEN."""
    await (await t.friend()).refused(react(await t.post(), "share"), Code.FORBIDDEN)


@case("10.5")
async def to_the_author_alone(t: Tester) -> None:
    """The target's comment on a shared post goes to its author, and not to the friend who shared it."""
    author, sharer, words = await t.new_friend(), await t.friend(), some_id()
    await author.offer(post := entry(author, public=True))
    post.shared = 1
    await sharer.offer(post)
    await t.control("react", content_id(post.post), "comment", words)
    sent = await author.receive(React)
    sent.ClearField("uncounted")  # the target's own choice
    expect_equal(
        "the reaction", react(content_id(post.post), "comment", text=words, version=sent.version), sent
    )
    await trio.sleep(QUIET)
    leaks = [letter.kind for letter in sharer.inbox if words.encode() in letter.body]
    expect(not leaks, "nothing for the sharer", leaks)


async def _replies(t: Tester, post: str) -> list[Signed]:
    entries = by_id(await (await t.friend()).request(Browse(post=post), Answer))
    expect(post in entries, f"the post {post}", list(entries))
    return list(entries[post].replies)


@case("10.6")
async def passes_on(t: Tester) -> None:
    """A reply that is sent twice reaches another reader once, as it was signed."""
    writer, post = await t.stranger(), await t.post(public=True)
    signed = remark(writer, post, text="t" * limits.MAX_REMARK, writer_name="n" * limits.MAX_NAME)
    for _ in range(2):
        await writer.tell(Reply(post=post, remark=signed))
    expect_equal("copies of the reply", 1, (await _replies(t, post)).count(signed))


@case("10.7")
async def forged_reply(t: Tester) -> None:
    """A wrongly signed reply gets BAD_SIGNATURE."""
    friend, post = await t.friend(), await t.post()
    signed = remark(friend, post)
    signed.signature = flipped(signed.signature)
    await friend.refused(Reply(post=post, remark=signed), Code.BAD_SIGNATURE)


@case("10.7", each={"sent": False, "withdrawn": True})
async def anothers_reply(t: Tester, withdrawn: bool) -> None:
    """A reply that is {} by another peer than its writer gets FORBIDDEN."""
    post = await t.post()
    reply = Reply(post=post, remark=remark(await t.stranger(), post), withdrawn=withdrawn)
    await (await t.friend()).refused(reply, Code.FORBIDDEN)


@case("10.7")
async def moved_reply(t: Tester) -> None:
    """A reply that was written to another post gets MALFORMED."""
    friend = await t.friend()
    await friend.refused(Reply(post=await t.post(), remark=remark(friend, some_id())), Code.MALFORMED)


@case("10.8", each={"after the reply": (False, True, False), "before the reply": (True, False)})
async def withdrawn(t: Tester, order: tuple[bool, ...]) -> None:
    """A withdrawal that arrives {} removes it for good."""
    friend, post = await t.friend(), await t.post()
    signed = remark(friend, post)
    for withdraws in order:
        await friend.tell(Reply(post=post, remark=signed, withdrawn=withdraws))
    expect(signed not in await _replies(t, post), "no such reply", "the reply")


@case(
    "10.9",
    each={
        "MAX_REMARK": {"text": "t" * (limits.MAX_REMARK + 1)},
        "MAX_NAME": {"writer_name": "n" * (limits.MAX_NAME + 1)},
    },
)
async def long_reply(t: Tester, changes: dict[str, Any]) -> None:
    """A reply past {} gets TOO_LARGE."""
    friend, post = await t.friend(), await t.post()
    await friend.refused(Reply(post=post, remark=remark(friend, post, **changes)), Code.TOO_LARGE)


@case("10.9")
async def many_replies(t: Tester) -> None:
    """Replies are taken up to MAX_WRITER_REPLIES each and MAX_REPLIES in all, and the next gets TOO_LARGE."""
    post = await t.new_post(public=True)
    for share in [limits.MAX_WRITER_REPLIES] * (limits.MAX_REPLIES // limits.MAX_WRITER_REPLIES) + [0]:
        writer = await t.stranger()
        for _ in range(share):
            await writer.tell(Reply(post=post, remark=remark(writer, post)))
        await writer.refused(Reply(post=post, remark=remark(writer, post)), Code.TOO_LARGE)


@case("11.1")
async def no_such_picture(t: Tester) -> None:
    """A GetPicture for a picture that the post does not have gets NOT_FOUND."""
    await (await t.friend()).refused(GetPicture(post=await t.post(), picture=some_id()), Code.NOT_FOUND)
