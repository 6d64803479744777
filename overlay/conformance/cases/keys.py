"""Section 20: which key the target writes with, and whom it hands a key to."""

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.keys import Key, reader_tag
from overlay.conformance.ranges import within
from overlay.conformance.replica import Replica
from overlay.conformance.spaces import (
    beside,
    hosted_circle,
    joined,
    organised,
    publish,
    targets_friends,
)
from overlay.conformance.tester import Tester
from overlay.wire.kinds import Kind
from overlay.wire.schema.core_pb2 import Unfriend
from overlay.wire.schema.history_pb2 import KeyNote
from overlay.wire.spaces import FIRST_POSITION, Parsed


async def _note(reader: Replica, key: Key) -> KeyNote:
    record = await reader.find(
        "the key's KEY record", lambda each: (each.kind, each.header.key) == (Kind.KEY, key.id)
    )
    return key.note(record)


async def _expect_new_key(reader: Replica, before: Parsed, after: Parsed) -> Key:
    old, new = await reader.key(before), await reader.key(after)
    expect(new.id != old.id, "a new key", "the same key")
    chain = [new]
    for key in chain:
        chain += [Key(key.keeper, secret) for secret in (await _note(reader, key)).earlier]
    expect(old in chain, "a key that opens the earlier one", "one that does not")
    return new


@case("20.1")
async def encrypts(t: Tester) -> None:
    """A post for friends is encrypted with a key that has a KEY record, and that a friend is handed."""
    friend = await targets_friends(t)
    record = (await friend.post(await t.post())).record
    key = await friend.key(record)
    expect(t.target.peer_id.encode() not in record.body, "a body that is encrypted", "a plain one")
    key.decrypt(record)
    await _note(friend, key)


@case("20.2")
async def after_a_friendship(t: Tester) -> None:
    """After a friendship ends, the next post has a new key, which opens the old and is kept from them."""
    friend, former = await targets_friends(t), await targets_friends(t, await t.new_friend())
    before = await former.post(await t.new_post())
    await former.key(before.record)
    await former.visitor.tell(Unfriend(mine=1))
    key = await _expect_new_key(friend, before.record, (await friend.post(await t.new_post())).record)
    expect(not await former.handed(key.id), "no copy for the former friend", "a copy")


@case("20.2")
async def after_a_departure(t: Tester) -> None:
    """After a member leaves a circle, the next post has a new key, whose note names their departure."""
    circle = await organised(t)
    stayer, leaver = await circle.admit(t), await circle.admit(t)
    before = await circle.post(t, leaver)
    last = within(await leaver.records(), end=FIRST_POSITION)[-1]
    await leaver.give(left := leaver.writer.change(Kind.REMOVE, leaver.peer_id, [last]))
    key = await _expect_new_key(stayer, before.record, (await circle.post(t, stayer)).record)
    expect(left.id in (await _note(stayer, key)).roster, "the departure in `roster`", "other records")


@case("20.3")
async def after_a_block(t: Tester) -> None:
    """After the target blocks a member, its next key leaves them out, and they are not handed it."""
    circle = await organised(t)
    other, blocked = await circle.admit(t), await circle.admit(t)
    before = await circle.post(t, other)
    await t.control("block", blocked.peer_id)
    key = await _expect_new_key(other, before.record, (await circle.post(t, other)).record)
    expect(key.left_out(blocked.peer_id) in (await _note(other, key)).left_out, "their tag", "no such tag")
    expect(not await blocked.handed(key.id), "no copy for the blocked member", "a copy")


@case("20.4")
async def hands_on(t: Tester) -> None:
    """A member hands another writer's key to a newcomer."""
    circle = await joined(t)
    record, key = circle.founder.writer.new_key(roster=[circle.head])
    await circle.share_key(t, record, key)
    expect(key.secret in await (await circle.add(t)).handed(key.id), "a copy", "none")


@case("20.5")
async def not_to_the_left_out(t: Tester) -> None:
    """A member does not hand a key to a member whom its writer left out."""
    circle = await joined(t)
    left_out, other = await circle.add(t), await circle.add(t)
    record, key = circle.founder.writer.new_key([left_out.peer_id], [circle.head])
    await circle.share_key(t, record, key)
    expect(await other.handed(key.id), "a copy for another member", "none")
    expect(not await left_out.handed(key.id), "no copy", "a copy")


@case("20.5")
async def not_while_behind(t: Tester) -> None:
    """A member does not hand on a key whose writer knew a roster record that it lacks."""
    circle = await joined(t)
    member, writer = await circle.add(t), circle.founder.writer
    withheld = writer.change(Kind.REMOVE, member.peer_id, [circle.head])
    record, key = writer.new_key(roster=[withheld])
    await circle.share_key(t, record, key)
    expect(not await member.handed(key.id), "no copy", "a copy")


@case("20.5")
async def not_to_outsiders(t: Tester) -> None:
    """A member hands no key to a stranger, or to someone who has been removed."""
    circle = await joined(t)
    removed = await circle.add(t)
    record, key = circle.founder.writer.new_key(roster=[circle.head])
    await circle.share_key(t, record, key)
    await circle.founder.give(circle.change(Kind.REMOVE, removed.peer_id))
    for outsider in (removed, await beside(t, removed)):
        expect(not await outsider.handed(key.id), "no copy", "a copy")


@case("20.6")
async def opens_earlier_keys(t: Tester) -> None:
    """With a copy of a writer's latest key alone, a member reads a post from two keys before."""
    circle = await joined(t)
    writer = circle.founder.writer
    await publish(circle.founder, writer.new_key()[0], post := writer.post(), writer.new_key()[0])
    await circle.share_key(t, *writer.new_key())
    expect(post.id in await t.timeline(), "the post in the timeline", "no such post")


@case("20.7")
async def keeps_copies(t: Tester) -> None:
    """A server hands each reader their own copy of a key, and nobody else's."""
    founder, member, added = await hosted_circle(t)
    other = await beside(t, founder)
    record, key = founder.writer.new_key()
    copies = key.copies(founder.space, other.peer_id, member.peer_id)
    await founder.give(founder.writer.change(Kind.ADD, other.peer_id, [added]), record, copies=[copies])
    for reader in (member, other):
        expect_equal("the secrets", [key.secret], await reader.handed(key.id))
        tags = [each.readers for each in (await reader.exchange(keys=[key.id])).copies]
        expect_equal("the readers", [reader_tag(reader.peer_id)], tags)


@case("20.7")
async def false_copy(t: Tester) -> None:
    """One member's false copy of a key, given first, does not keep the true one from its reader."""
    founder, member, added = await hosted_circle(t)
    liar = await beside(t, founder)
    record, key = founder.writer.new_key()
    await founder.give(founder.writer.change(Kind.ADD, liar.peer_id, [added]), record)
    false = Key(founder.peer_id).copies(founder.space, member.peer_id)
    false.key = key.id
    await liar.give(copies=[false])
    await founder.give(copies=[key.copies(founder.space, member.peer_id)])
    expect(key.secret in await member.handed(key.id), "the true copy", "only the false one")
