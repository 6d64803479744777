"""Section 8: invites and friendship."""

import os

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import entry
from overlay.conformance.tester import Tester, acceptance
from overlay.wire import limits
from overlay.wire.cards import open_card
from overlay.wire.errors import Code
from overlay.wire.invites import encode_invite, write_invite
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Accept, Answer, Ask, Error, Invite, Profile, React, Resync, Unfriend


@case("8.1")
async def invites(t: Tester) -> None:
    """Two invites hold the inviter's card, and different 16-byte secrets."""
    first, second = await t.invite(), await t.invite()
    expect_equal("the card's peer", t.target.peer_id, open_card(first.card).peer_id)
    expect_equal("the secret's length", 16, len(first.secret))
    expect(first.secret != second.secret, "a new secret", "the same one")


@case("8.2")
async def accepted(t: Tester) -> None:
    """A peer that accepts an invite may ask, and is sent the inviter's profile."""
    friend = await t.friend()
    await friend.request(Ask(), Answer)
    await friend.receive(Profile)


@case("8.3")
async def unknown_secret(t: Tester) -> None:
    """An Accept with a made-up secret gets BAD_INVITE, and makes no friend."""
    visitor = await t.stranger()
    await visitor.refused(acceptance(visitor, os.urandom(16)), Code.BAD_INVITE)
    await visitor.refused(Ask(), Code.FORBIDDEN)


@case("8.4")
async def binds(t: Tester) -> None:
    """The first to accept an invite may do so again, and a second peer gets BAD_INVITE."""
    invite, first, second = await t.invite(), await t.stranger(), await t.stranger()
    await first.tell(acceptance(first, invite.secret))
    await second.refused(acceptance(second, invite.secret), Code.BAD_INVITE)
    await first.tell(acceptance(first, invite.secret))


@case("8.5")
async def no_revival(t: Tester) -> None:
    """After Unfriend, neither the old Accept nor a newer one with its secret brings the friendship back."""
    invite, visitor = await t.invite(), await t.stranger()
    await visitor.tell(accept := acceptance(visitor, invite.secret))
    await visitor.tell(Unfriend())
    await visitor.outcome(accept)
    await visitor.refused(acceptance(visitor, invite.secret), Code.BAD_INVITE)
    await visitor.refused(Ask(), Code.FORBIDDEN)


@case("8.5")
async def unfriend_from_a_stranger(t: Tester) -> None:
    """A stranger's Unfriend gets an Ack."""
    await (await t.stranger()).tell(Unfriend())


@case("8.6")
async def largest_profile(t: Tester) -> None:
    """A profile at MAX_NAME and MAX_AVATAR is taken."""
    await (await t.friend()).tell(Profile(name="n" * limits.MAX_NAME, avatar=bytes(limits.MAX_AVATAR)))


@case(
    "8.6",
    each={
        "MAX_NAME in bytes, though not in characters,": ("é" * (limits.MAX_NAME // 2) + "n", 0),
        "MAX_AVATAR": ("n", limits.MAX_AVATAR + 1),
    },
)
async def profile_too_large(t: Tester, pair: tuple[str, int]) -> None:
    """A profile past {} gets TOO_LARGE."""
    await (await t.friend()).refused(Profile(name=pair[0], avatar=bytes(pair[1])), Code.TOO_LARGE)


@case("8.7")
async def hello(t: Tester) -> None:
    """A Profile with `hello` is answered by the target's own."""
    friend = await t.new_friend()
    first = await friend.receive(Profile)
    await friend.tell(Profile(name="hello", hello=True))
    await friend.receive(Profile, lambda profile: profile.version > first.version)


@case("8.8")
async def accepts(t: Tester) -> None:
    """Told to accept an invite, the target sends its secret, and then answers the inviter."""
    inviter, secret = await t.stranger(), os.urandom(16)
    await inviter.fetch_card()  # the target can then reach the inviter, even behind a router
    invite = Invite(card=inviter.card, name="inviter", secret=secret, version=inviter.version())
    await t.control("accept", write_invite(inviter.identity, invite))
    expect_equal("the secret", secret, (await inviter.receive(Accept)).secret)
    await inviter.request(Ask(), Answer)


@case("8.12")
async def unsigned_version(t: Tester) -> None:
    """The version in an invite with no signature does not make the target ignore an Unfriend."""
    inviter = await t.stranger()
    await inviter.fetch_card()
    invite = Invite(card=inviter.card, secret=os.urandom(16), version=limits.MAX_VERSION)
    await t.control("accept", encode_invite(invite.SerializeToString()))
    await inviter.receive(Accept)
    await inviter.tell(Unfriend())
    await inviter.refused(Ask(), Code.FORBIDDEN)


@case("8.9")
async def resync(t: Tester) -> None:
    """After Resync, the target sends its profile, its answer and its reaction again."""
    friend = await t.new_friend()
    await friend.offer(offered := entry(friend))
    await t.control("react", content_id(offered.post), "like")
    await friend.receive(React)
    friend.inbox.clear()
    await friend.tell(Resync())
    for kind in (Profile, Answer, React):
        await friend.receive(kind)


@case("8.10")
async def ends_it(t: Tester) -> None:
    """Told to unfriend a peer, the target refuses its asks."""
    friend = await t.new_friend()
    await t.control("unfriend", friend.peer_id)
    await friend.refused(Ask(), Code.FORBIDDEN)


@case("8.10", should=True)
async def says_so(t: Tester) -> None:
    """Told to block a friend, the target sends Unfriend."""
    await (await t.blocked()).receive(Unfriend)


@case("8.11")
async def outlasts_a_refusal(t: Tester) -> None:
    """A friend that refuses the target's profile with FORBIDDEN is still a friend."""
    invite, friend = await t.invite(), await t.stranger()
    friend.answers["Profile"] = lambda profile: Error(code=Code.FORBIDDEN)
    await friend.tell(acceptance(friend, invite.secret))
    first = await friend.receive(Profile)
    # A second profile shows that the target has dealt with the refusal of the first.
    await friend.tell(Profile(name="hello", hello=True))
    await friend.receive(Profile, lambda profile: profile.version > first.version)
    await friend.request(Ask(), Answer)
