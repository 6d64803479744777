"""Section 21: digests, ranges and watching. The target is a server in most cases."""

from typing import Any

import trio

from overlay.conformance import ranges
from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import QUIET
from overlay.conformance.ranges import LEAF
from overlay.conformance.replica import Replica, eventually
from overlay.conformance.spaces import beside, hosted, hosted_circle, joined
from overlay.conformance.tester import Tester
from overlay.wire import limits
from overlay.wire.errors import Code
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.history_pb2 import Changed, Range, SpaceState, Watch, Watched
from overlay.wire.spaces import END, FIRST_POSITION, FIRST_STEP, LAST_STEP, Parsed

_ID = bytes(16)


async def _stocked(t: Tester) -> tuple[Replica, list[Parsed]]:
    """A circle with a roster, a crowded leaf with shared steps, many thin leaves, and the last step."""

    async def make() -> tuple[Replica, list[Parsed]]:
        founder, _, added = await hosted_circle(t)
        steps = [*(FIRST_STEP + n // 3 for n in range(120)), *range(FIRST_STEP + 300, FIRST_STEP + 9000, 70)]
        records = [founder.writer.record(Kind.POST, b"x", step=step) for step in (*steps, LAST_STEP)]
        await founder.give(*records)
        return founder, [added, *records]

    return await t.once("stocked space", make)


async def _heavy(t: Tester) -> tuple[Replica, list[Parsed]]:
    """A space that is larger than a frame."""

    async def make() -> tuple[Replica, list[Parsed]]:
        owner = await hosted(t, Sort.PUBLIC)
        records = [owner.writer.record(Kind.POST, bytes(60_000)) for _ in range(20)]
        await owner.give(*records[:10]), await owner.give(*records[10:])
        return owner, records

    return await t.once("heavy space", make)


@case("21.1")
async def root(t: Tester) -> None:
    """A space's root is the digest of the digests of its leaves."""
    replica, records = await _stocked(t)
    expect_equal("the root", ranges.root(records).hex(), (await replica.exchange()).root.hex())


@case("21.1")
async def root_follows(t: Tester) -> None:
    """The root covers what was given in the same request, and a record whose body is erased."""
    owner = await hosted(t, Sort.PUBLIC)
    post = owner.writer.post()
    expect_equal("the root", ranges.root([post.record]), (await owner.give(post)).root)
    deletion = owner.writer.delete(post)
    expect_equal("the root", ranges.root([post.record, deletion]), (await owner.give(deletion)).root)


@case("21.2")
async def sends_a_range(t: Tester) -> None:
    """A range with no digest gets the records from its start up to its end, in order."""
    replica, records = await _stocked(t)
    start, end = (ranges.within(records)[index].position for index in (10, 130))
    reply = await replica.exchange(ranges=[Range(start=start, end=end)])
    expected = [each.data for each in ranges.within(records, start, end)]
    expect(reply.records == expected, f"those {len(expected)} records", f"{len(reply.records)} records")


@case("21.2")
async def pages(t: Tester) -> None:
    """A range that does not fit in one reply comes whole by asking again for what is `unanswered`."""
    replica, records = await _heavy(t)
    expect_equal("the ids", [each.id for each in records], [each.id for each in await replica.records()])


@case(
    "21.3",
    each={
        "the whole space": (0, END),
        "one leaf": (FIRST_POSITION, FIRST_POSITION + LEAF),
        "a part of a leaf": (FIRST_POSITION + (3 << 32) + 2**31, FIRST_POSITION + (30 << 32)),
    },
)
async def agrees(t: Tester, bounds: tuple[int, int]) -> None:
    """The right digest of {} gets no range and no record."""
    replica, records = await _stocked(t)
    span = Range(start=bounds[0], end=bounds[1], digest=ranges.digest(records, *bounds))
    reply = await replica.exchange(ranges=[span])
    expect_equal("ranges and records", (0, 0), (len(reply.ranges), len(reply.records)))


@case("21.3")
async def splits(t: Tester) -> None:
    """A wrong digest gets parts that cover its range, each rightly listed or hashed, down to every record."""
    replica, records = await _stocked(t)
    waiting, listed = [(0, END)], list[bytes]()
    while waiting:
        start, end = waiting.pop()
        parts = (await replica.exchange(ranges=[Range(start=start, end=end, digest=_ID)])).ranges
        starts, ends = [part.start for part in parts], [part.end for part in parts]
        expect([*starts, end] == [start, *ends], f"parts from {start} to {end}", f"{starts} to {ends}")
        for part in parts:
            if part.listed:
                listed += part.items
                continue
            expect(1 < len(parts) <= 32, "a list, or from 2 to 32 parts", len(parts))
            expect_equal("a part's digest", ranges.digest(records, part.start, part.end), part.digest)
            waiting += [(part.start, part.end)] * bool(part.digest)
    expect(sorted(listed) == sorted(map(ranges.item, records)), "each record listed once", len(listed))


@case("21.4")
async def fetches(t: Tester) -> None:
    """Each item of `fetch` that the holder has is sent or named as `unsent`. Any other is passed over."""
    replica, records = await _heavy(t)
    wanted, got = [FIRST_STEP.to_bytes(4) + _ID, *map(ranges.item, records[1:])], list[bytes]()
    while wanted:
        reply = await replica.exchange(fetch=wanted)
        expect(reply.records, "at least one record", "none")
        wanted, got = list(reply.unsent), [*got, *reply.records]
    expect(
        sorted(got) == sorted(each.data for each in records[1:]), "each record once", f"{len(got)} records"
    )


def _apart(count: int) -> list[Range]:
    return [Range(start=2 * at, end=2 * at + 1) for at in range(count)]


@case("21.5")
async def at_the_limits(t: Tester) -> None:
    """An Exchange at MAX_RANGES, MAX_ITEMS and MAX_KEYS is answered."""
    replica, _ = await _stocked(t)
    fetch, keys = [bytes(20)] * limits.MAX_ITEMS, [_ID] * limits.MAX_KEYS
    await replica.exchange(ranges=_apart(limits.MAX_RANGES), fetch=fetch, keys=keys)


@case(
    "21.5",
    each={
        "past MAX_RANGES gets TOO_LARGE": ({"ranges": _apart(limits.MAX_RANGES + 1)}, Code.TOO_LARGE),
        "past MAX_ITEMS gets TOO_LARGE": ({"fetch": [bytes(20)] * (limits.MAX_ITEMS + 1)}, Code.TOO_LARGE),
        "past MAX_KEYS gets TOO_LARGE": ({"keys": [_ID] * (limits.MAX_KEYS + 1)}, Code.TOO_LARGE),
        "with an item of 16 bytes gets MALFORMED": ({"fetch": [_ID]}, Code.MALFORMED),
        "with a range that ends before it starts gets MALFORMED": (
            {"ranges": [Range(start=2, end=1)]}, Code.MALFORMED),
        "with ranges that overlap gets MALFORMED": (
            {"ranges": [Range(end=2), Range(start=1, end=3)]}, Code.MALFORMED),
        "with a range past the last position gets MALFORMED": (
            {"ranges": [Range(end=2**64 - 1)]}, Code.MALFORMED),
        "with a digest of parts of two leaves gets MALFORMED": (
            {"ranges": [Range(start=1, end=LEAF + 1, digest=_ID)]}, Code.MALFORMED),
        "for a thread of a circle gets MALFORMED": ({"thread": _ID}, Code.MALFORMED),
    },
)  # fmt: skip
async def bad_exchange(t: Tester, pair: tuple[dict[str, Any], Code]) -> None:
    """An Exchange {}."""
    replica, _ = await _stocked(t)
    await replica.visitor.refused(replica.request(**pair[0]), pair[1])


@case("21.6")
async def one_thread(t: Tester) -> None:
    """With `thread`, the records and the root are those of that thread alone."""
    guest = await beside(t, owner := await hosted(t, Sort.PUBLIC))
    post = owner.writer.post()
    thread = ranges.within([post.record, guest.writer.reply(post, {"step": FIRST_STEP + 999}).record])
    await owner.give(*thread, owner.writer.post())
    held = await guest.records(post.thread)
    expect_equal("the ids", [each.id for each in thread], [each.id for each in held])
    expect_equal("the root", ranges.flat_digest(thread), (await guest.exchange(thread=post.thread)).root)


async def _watch(replica: Replica) -> Watched:
    return await replica.visitor.request(Watch(spaces=[replica.space.id]), Watched)


@case("21.7")
async def watches(t: Tester) -> None:
    """A Watch gets a token and each root. With that token, the next gets the root that has changed."""
    founder, member, added = await hosted_circle(t)
    first = await _watch(member)
    expect(first.token, "a token", "none")
    expect_equal("the roots", [ranges.root([added])], [state.root for state in first.states])
    await founder.give(post := founder.writer.post())
    second = await member.visitor.request(Watch(token=first.token), Watched)
    expect_equal("the roots", [ranges.root([added, post.record])], [state.root for state in second.states])


@case("21.7", should=True)
async def nothing_new(t: Tester) -> None:
    """A Watch with a token gets no state when nothing has changed."""
    _, member, _ = await hosted_circle(t)
    again = await member.visitor.request(Watch(token=(await _watch(member)).token), Watched)
    expect_equal("a token, and states", (True, 0), (bool(again.token), len(again.states)))


@case("21.7")
async def unknown_token(t: Tester) -> None:
    """A Watch with an unknown token gets no token."""
    reply = await (await t.stranger()).request(Watch(token=b"made up", spaces=[_ID]), Watched)
    expect_equal("the token", b"", reply.token)


@case("21.8")
async def watch_limits(t: Tester) -> None:
    """MAX_WATCHED spaces are watched. One more gets TOO_LARGE, and an id of 15 bytes MALFORMED."""
    visitor, spaces = await t.stranger(), [n.to_bytes(16) for n in range(limits.MAX_WATCHED + 1)]
    token = (await visitor.request(Watch(spaces=spaces[1:]), Watched)).token
    await visitor.refused(Watch(token=token, spaces=spaces[:1]), Code.TOO_LARGE)
    await visitor.refused(Watch(spaces=[bytes(15)]), Code.MALFORMED)


@case("21.9")
async def hidden_state(t: Tester) -> None:
    """To a stranger, a circle looks like one that is not held, and its changes do not show."""
    founder, _, _ = await hosted_circle(t)
    first = await _watch(stranger := await beside(t, founder))
    expect_equal("the states", [SpaceState(space=founder.space.id)], list(first.states))
    await founder.give(founder.writer.post())
    await trio.sleep(QUIET)
    expect_equal("Changed", [], stranger.visitor.received(Changed))
    second = await stranger.visitor.request(Watch(token=first.token), Watched)
    expect_equal("the states", [], list(second.states))


@case("21.9")
async def no_news_for_the_removed(t: Tester) -> None:
    """A watcher who is removed is sent no root, and no record that came with the removal."""
    founder, member, added = await hosted_circle(t)
    await _watch(member)
    await founder.give(founder.writer.change(Kind.REMOVE, member.peer_id, [added]), founder.writer.post())
    await trio.sleep(QUIET)
    leaks = [news for news in member.visitor.received(Changed) if news.state.root or news.records]
    expect(not leaks, "no root and no record", "a Changed with them")


@case("21.10", should=True)
async def tells(t: Tester) -> None:
    """A server sends Changed to a watcher when another member writes."""
    founder, member, added = await hosted_circle(t)
    await _watch(member)
    await founder.give(post := founder.writer.post())
    await member.visitor.receive(Changed, lambda news: news.state.root == ranges.root([added, post.record]))


@case("21.11")
async def reconciles(t: Tester) -> None:
    """Told of a change, the target fetches records at old steps, and gives the holder one that it lacks."""
    circle = await joined(t)
    founder, member = circle.founder, await circle.add(t)
    holder, space = founder.visitor.holder, founder.space
    await member.give(lacking := member.writer.record(999, b"x", step=FIRST_STEP + 5000))
    old = [founder.writer.record(999, b"x", step=FIRST_STEP + step) for step in (0, 700)]
    holder.hold(space, *old)
    await founder.visitor.tell(
        Changed(state=SpaceState(space=space.id, root=ranges.root(holder.records(space))))
    )

    async def agreed() -> bool:
        fetched, given = await member.records(), holder.records(space)
        return {each.id for each in old} <= {each.id for each in fetched} and lacking.id in [
            each.id for each in given
        ]

    await eventually("that the target fetches the holder's records, and gives its own", agreed)
