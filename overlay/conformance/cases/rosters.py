"""Section 19: who may read a space, and whose records count there. The target is a server in most cases."""

from collections.abc import Callable

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.replica import Replica
from overlay.conformance.spaces import beside, hosted, hosted_circle, hosted_friends, joined
from overlay.conformance.tester import Tester
from overlay.conformance.writer import Writer
from overlay.wire import limits
from overlay.wire.identity import Identity
from overlay.wire.kinds import Kind, Sort
from overlay.wire.spaces import FIRST_STEP, Parsed, Space

ADD, REMOVE, PROMOTE, DEMOTE, CLOSE = Kind.ADD, Kind.REMOVE, Kind.PROMOTE, Kind.DEMOTE, Kind.CLOSE


@case("19.1", each={"own space": Sort.OWN, "friends space": Sort.FRIENDS, "circle": Sort.CIRCLE})
async def shut(t: Tester, sort: Sort) -> None:
    """A server hands a person's {} to that person, and nothing of it to a stranger."""
    owner = await hosted(t, sort)
    await owner.give(record := owner.writer.record(Kind.SETTING if sort is Sort.OWN else Kind.POST, b"x"))
    await owner.expect_kept(record)
    await (await beside(t, owner)).expect_shut()


@case("19.1", each={"own space": Sort.OWN, "friends space": Sort.FRIENDS})
async def shut_at_home(t: Tester, sort: Sort) -> None:
    """The target hands nothing of its {} to a stranger or a former friend."""
    await t.post()
    for visitor in (await t.stranger(), await t.former_friend()):
        await Replica(visitor, Space(sort, t.target.peer_id)).expect_shut()


@case("19.1")
async def member_shuts_out(t: Tester) -> None:
    """A member hands a circle to another member, and nothing of it once they are removed."""
    circle = await joined(t)
    member = await circle.add(t)
    await member.expect_kept(circle.head)
    await circle.founder.give(circle.change(REMOVE, member.peer_id))
    await member.expect_shut()


@case("19.2")
async def by_pass(t: Tester) -> None:
    """A pass opens a friends space to its holder alone, and does not enter the space by being shown."""
    owner, friend = await hosted_friends(t)
    expect_equal("the kinds", [Kind.POST], [each.kind for each in await friend.records()])
    await Replica(await t.stranger(), owner.space, friend.proof).expect_shut()


@case("19.2")
async def own_pass(t: Tester) -> None:
    """A pass that its holder signed opens nothing."""
    _, friend = await hosted_friends(t)
    friend.proof = friend.writer.grant(friend.peer_id).data
    await friend.expect_shut()


@case("19.2")
async def ended_pass(t: Tester) -> None:
    """A REMOVE with its tag ends a pass, and a pass of a higher epoch opens the space again."""
    owner, friend = await hosted_friends(t)
    expect(await friend.may_read(), "a root", "none")
    await owner.give(owner.writer.end_pass(friend.peer_id))
    await friend.expect_shut()
    friend.proof = owner.writer.grant(friend.peer_id, epoch=2).data
    expect(await friend.may_read(), "a root", "none")


@case("19.3")
async def friends_replies(t: Tester) -> None:
    """A friend's replies count once their pass is in the space, and after its end only up to the cut."""
    owner, friend = await hosted_friends(t)
    await owner.give(post := owner.writer.post())
    first, second = friend.writer.reply(post), friend.writer.reply(post)
    await friend.give(first)
    await owner.expect_absent(first)
    await friend.give(friend.proof, first, second)
    await owner.expect_kept(first, second)
    await owner.give(owner.writer.end_pass(friend.peer_id, cut=[first.record.id]))
    await owner.expect_kept(first)
    await owner.expect_absent(second)


_UNLINKED: dict[str, Callable[[Writer, Writer, str, Parsed], Parsed]] = {
    "names a parent that is missing": lambda founder, member, new, head: founder.change(
        ADD, new, [founder.change(Kind.REVOKE, after=[head])]
    ),
    "has a step that does not follow from its parents": lambda founder, member, new, head: founder.record(
        ADD, founder.change(ADD, new, [head]).body, step=7
    ),
    "is by a member who is no organiser": lambda founder, member, new, head: member.change(ADD, new, [head]),
    "claims the member's own ADD as its term": lambda founder, member, new, head: member.change(
        ADD, new, [head], term=head.id
    ),
}


@case("19.4", each=_UNLINKED)
async def void(t: Tester, make: Callable[[Writer, Writer, str, Parsed], Parsed]) -> None:
    """An ADD that {} admits nobody, and is not handed on."""
    founder, member, added = await hosted_circle(t)
    newcomer = await beside(t, founder)
    await founder.give(record := make(founder.writer, member.writer, newcomer.peer_id, added))
    await newcomer.expect_shut()
    await founder.expect_absent(record)


class _Story:
    """The founder F has promoted S and then J, and added the member M. N is nobody yet."""

    def __init__(self, people: dict[str, Replica]) -> None:
        self._people, self._terms = people, dict[str, bytes]()
        self.records: list[Parsed] = []
        self.start = self.write("F", ADD, "M", self.write("F", PROMOTE, "J", self.write("F", PROMOTE, "S")))

    def write(self, by: str, kind: Kind, whom: str = "", *after: Parsed) -> Parsed:
        person = self._people[whom].peer_id if whom else ""
        record = self._people[by].writer.change(kind, person, after, term=self._terms.get(by, b""))
        if kind == PROMOTE:
            self._terms[whom] = record.id
        self.records.append(record)
        return record


# Each line of a story is a chain of records after its start. The lines are concurrent with each other.
_Line = list[tuple[str, Kind, str]]
_STORIES: dict[str, tuple[list[_Line], str]] = {
    "two organisers each add or remove someone, both hold": (
        [[("S", ADD, "N")], [("J", REMOVE, "M")]], "FSJN"),
    "a removal is concurrent with adding the same person again, it wins": (
        [[("J", REMOVE, "M")], [("F", Kind.REVOKE, ""), ("F", ADD, "M")]], "FSJ"),
    "a removal is concurrent with promoting the same person, it wins": (
        [[("S", REMOVE, "M")], [("F", PROMOTE, "M"), ("M", ADD, "N")]], "FSJ"),
    "an ADD knew of the removal, its person is in again": (
        [[("S", REMOVE, "M"), ("J", ADD, "M")]], "FSJM"),
    "an organiser's remover did not know of their ADD, it is void": (
        [[("F", REMOVE, "S")], [("S", ADD, "N")]], "FJM"),
    "an organiser's remover knew of their ADD, it holds": (
        [[("S", ADD, "N"), ("F", REMOVE, "S")]], "FJMN"),
    "a promotion is void, so is what its holder did": (
        [[("F", DEMOTE, "S")], [("S", PROMOTE, "M"), ("M", ADD, "N")]], "FSJM"),
    "two organisers remove each other, the senior stays": (
        [[("S", REMOVE, "J")], [("J", REMOVE, "S")]], "FSM"),
    "a junior removes the founder, that is void": ([[("S", REMOVE, "F")]], "FSJM"),
    "a junior closes the circle, that is void": ([[("J", CLOSE, ""), ("F", ADD, "N")]], "FSJMN"),
    "the founder has stepped down, the next organiser can remove them": (
        [[("F", DEMOTE, "F"), ("S", REMOVE, "F")]], "SJM"),
    "an organiser acts after stepping down, that is void": ([[("S", DEMOTE, "S"), ("S", ADD, "N")]], "FSJM"),
    "a member leaves, they are out": ([[("M", REMOVE, "M")]], "FSJ"),
    "the founder closes the circle, its members still read and nobody joins": (
        [[("F", CLOSE, "")], [("S", ADD, "N")]], "FSJM"),
}  # fmt: skip


@case("19.5", each=_STORIES)
async def resolves(t: Tester, story: tuple[list[_Line], str]) -> None:
    """When {}, in whichever order the records come."""
    lines, expected = story
    visitors = {"F": (await hosted(t, Sort.CIRCLE)).visitor} | {name: await t.stranger() for name in "SJMN"}
    for order in (1, -1):
        space = Space(Sort.CIRCLE, visitors["F"].peer_id, order.to_bytes(16, signed=True))
        people = {name: Replica(visitor, space) for name, visitor in visitors.items()}
        told = _Story(people)
        await people["F"].give(*told.records)
        for line in lines[::order]:
            head = told.start
            for by, kind, whom in line:
                head = told.write(by, kind, whom, head)
            await people["F"].give(*told.records[-len(line) :][::order])
        readers = "".join([name for name, replica in people.items() if await replica.may_read()])
        expect_equal("who may read, of Founder, Senior, Junior, Member and Newcomer", expected, readers)


@case("19.5")
async def outlasts_void_records(t: Tester) -> None:
    """A removed organiser's many void ADDs of someone do not keep the founder from admitting them."""
    founder, member, added = await hosted_circle(t)
    newcomer, grant = await beside(t, founder), founder.writer.change(PROMOTE, member.peer_id, [added])
    await founder.give(grant, removal := founder.writer.change(REMOVE, member.peer_id, [grant]))
    tags = [number.to_bytes(4) for number in range(limits.PERSON_CHANGES + 1)]
    await member.give(
        *(member.writer.change(ADD, newcomer.peer_id, [grant], term=grant.id, tag=n) for n in tags)
    )
    await newcomer.expect_shut()
    await founder.give(founder.writer.change(ADD, newcomer.peer_id, [removal]))
    expect(await newcomer.may_read(), "a root", "none")


@case("19.6", each={"before the removal": True, "after the removal": False})
async def cut(t: Tester, early: bool) -> None:
    """Of a removed member's posts that come {}, only those up to the cut count, however they are dated."""
    founder, member, added = await hosted_circle(t)
    first, last = member.writer.post(), member.writer.post()
    outside = member.writer.post(created=0), member.writer.post({"previous": b"", "step": FIRST_STEP})
    removal = founder.writer.change(REMOVE, member.peer_id, [added], cut=[last.record.id])
    await founder.give(*([first, last, *outside] if early else [removal]))
    await founder.give(*([removal] if early else [first, last, *outside]))
    await founder.expect_kept(first, last)
    await founder.expect_absent(*outside)


@case("19.6")
async def readmitted(t: Tester) -> None:
    """A post outside a cut counts again once its writer is admitted again."""
    founder, member, added = await hosted_circle(t)
    await member.give(post := member.writer.post())
    await founder.give(removal := founder.writer.change(REMOVE, member.peer_id, [added]))
    await founder.expect_absent(post)
    await founder.give(founder.writer.change(ADD, member.peer_id, [removal]))
    await founder.expect_kept(post)


@case("19.7")
async def farewell(t: Tester) -> None:
    """A removed member is handed their removal and its ancestors, and nothing that came later."""
    founder, member, added = await hosted_circle(t)
    removal = founder.writer.change(REMOVE, member.peer_id, [added])
    later = founder.writer.change(ADD, Identity().peer_id, [removal])
    await founder.give(removal, later, founder.writer.post())
    await member.expect_shut()
    expect_equal("the records", [added.id, removal.id], [each.id for each in await member.records()])


@case("19.8")
async def proves_itself(t: Tester) -> None:
    """A newcomer whom the holder does not know yet can give it their own ADD, and then read."""
    founder, _, added = await hosted_circle(t)
    newcomer = await beside(t, founder)
    await newcomer.give(founder.writer.change(ADD, newcomer.peer_id, [added]))
    expect(await newcomer.may_read(), "a root", "none")


@case("19.8")
async def deletes_from_outside(t: Tester) -> None:
    """A removed member's DELETE erases their post, and their new post is not taken."""
    founder, member, added = await hosted_circle(t)
    await member.give(post := member.writer.post())
    await founder.give(founder.writer.change(REMOVE, member.peer_id, [added], cut=[post.record.id]))
    await member.give(member.writer.delete(post), later := member.writer.post())
    await founder.expect_erased(post)
    await founder.expect_absent(later)


@case("19.8")
async def deletes_late(t: Tester) -> None:
    """A removed member's DELETE of a post that the holder never had is kept and handed on."""
    founder, member, added = await hosted_circle(t)
    await founder.give(founder.writer.change(REMOVE, member.peer_id, [added]))
    await member.give(deletion := member.writer.delete(member.writer.post()))
    await founder.expect_kept(deletion)
