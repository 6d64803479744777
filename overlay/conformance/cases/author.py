"""Section 9, for an author: what the target writes, and what it answers."""

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import offered, react, some_id
from overlay.conformance.spaces import targets_friends, targets_public
from overlay.conformance.tester import Tester
from overlay.wire import limits
from overlay.wire.cards import open_card
from overlay.wire.errors import Code
from overlay.wire.kinds import Kind
from overlay.wire.posts import read_post
from overlay.wire.records import content_id, parse
from overlay.wire.schema.core_pb2 import Answer, Ask
from overlay.wire.schema.social_pb2 import Contact, Edit, Profile


async def _whole_answer(t: Tester) -> Answer:
    await t.post(), await t.post(public=True)
    answer = await (await t.friend()).request(Ask(), Answer)
    expect(answer.entries, "some entries", "none")
    return answer


@case("9.1", each={"for friends": False, "that is public": True})
async def writes(t: Tester, public: bool) -> None:
    """A post {} is a record in its audience's space, with its text as it was written and one mark."""
    text = "Héllo 🌍 שלום"
    id = await t.new_post(public, text)
    replica = await (targets_public(t) if public else targets_friends(t))
    record = (await replica.post(id)).record
    post = read_post(body := await replica.read(record))
    expect_equal("the post's id and its marks", (id, 1), (content_id(body), len(record.header.marks)))
    expect_equal("the post", (t.target.peer_id, text, public), (post.author, post.text, post.public))


@case("9.1")
async def keeps_apart(t: Tester) -> None:
    """A post for friends is not in the public space."""
    thread = (await (await targets_friends(t)).post(await t.post())).thread
    expect_equal("records of its thread", 0, len(await (await targets_public(t)).records(thread)))


@case("9.2")
async def edits(t: Tester) -> None:
    """Each edit is a record with the post's id and mark, and a higher version than the last."""
    replica, versions = await targets_friends(t), [0]
    post = await replica.post(await t.post())
    for text in ("Edited once", "Edited twice"):
        await t.control("edit", post.id, text)
        record = await replica.find(
            "an EDIT with a higher version",
            lambda each: (
                (each.kind, each.header.topic.hex()) == (Kind.EDIT, post.id)
                and each.header.version > versions[-1]
            ),
        )
        expect_equal("the marks", [post.thread], list(record.header.marks))
        expect_equal("the text", text, parse(Edit, await replica.read(record)).text)
        versions.append(record.header.version)


@case("9.3")
async def deleted(t: Tester) -> None:
    """A deleted post gets a DELETE, loses its body, leaves the answers and takes no reaction."""
    replica = await targets_friends(t)
    friend, post = replica.visitor, await replica.post(await t.new_post())
    await friend.request(Ask(), Answer)
    await t.control("delete", post.id)
    await replica.find(
        "a DELETE of the post",
        lambda each: (
            (each.kind, each.header.topic.hex(), each.header.marks[:])
            == (Kind.DELETE, post.id, [post.thread])
        ),
    )
    await replica.expect_erased(post)
    expect(post.id not in offered(await friend.request(Ask(), Answer)), "no deleted post", "the post")
    await friend.refused(react(post.id, "like"), Code.FORBIDDEN)


@case("9.8")
async def introduces_itself(t: Tester) -> None:
    """The target's friends space holds its profile, and a contact with its card."""
    replica = await targets_friends(t)
    profile = await replica.find("a PROFILE", lambda each: each.kind == Kind.PROFILE)
    name = parse(Profile, await replica.read(profile)).name
    expect(0 < len(name.encode()) <= limits.MAX_NAME, "a name within MAX_NAME", name)
    contact = await replica.find("a CONTACT", lambda each: each.kind == Kind.CONTACT)
    card = open_card(parse(Contact, await replica.read(contact)).card)
    expect_equal("the card's peer", t.target.peer_id, card.peer_id)


@case("9.9")
async def earlier_posts(t: Tester) -> None:
    """A new friend's first answer names a post from before the friendship."""
    post = await t.new_post()
    posts = offered(await (await t.new_friend()).request(Ask(), Answer))
    expect(post in posts, f"the post {post}", posts)


@case("9.9", each={"1": 1, "the highest": 2**32 - 1})
async def limited(t: Tester, limit: int) -> None:
    """An Ask whose `limit` is {} gets no more entries than that, or than MAX_ENTRIES."""
    await _whole_answer(t)
    count = len((await (await t.friend()).request(Ask(limit=limit), Answer)).entries)
    expect(0 < count <= min(limit, limits.MAX_ENTRIES), "some entries, within the limit", count)


@case("9.10")
async def scored(t: Tester) -> None:
    """Each entry has an id, a score, a popularity and a basis, within their ranges."""
    for entry in (await _whole_answer(t)).entries:
        missing = [name for name in ("score", "popularity", "basis") if not entry.HasField(name)]
        expect(not missing, "all three fields", f"no {missing}")
        expect_equal("the length of the id", 16, len(entry.post))
        expect(0 <= entry.score <= 1, "a score from 0 to 1", entry.score)
        expect(0 <= entry.popularity <= 1000, "a popularity from 0 to 1,000", entry.popularity)


@case("9.11")
async def changed(t: Tester) -> None:
    """An Ask with the digest from before a new post gets the whole answer."""
    before, post = await _whole_answer(t), await t.new_post()
    after = await (await t.friend()).request(Ask(have=before.digest), Answer)
    expect(not after.unchanged and post in offered(after), "an answer with the new post", offered(after))


@case("9.11", should=True)
async def unchanged(t: Tester) -> None:
    """An Ask with the current digest gets `unchanged` and no entries."""
    again = await (await t.friend()).request(Ask(have=(await _whole_answer(t)).digest), Answer)
    expect_equal("unchanged, and entries", (True, 0), (again.unchanged, len(again.entries)))


@case("9.12")
async def keeps_reactions(t: Tester) -> None:
    """Neither an answer nor a record holds another peer's comment, or that peer's id."""
    post, critic, words = await t.post(public=True), await t.stranger(), some_id()
    await critic.tell(react(post, "comment", text=words))
    data = (await (await t.friend()).request(Ask(), Answer)).SerializeToString()
    for replica in (await targets_friends(t), await targets_public(t)):
        for record in await replica.records():
            data += await replica.read(record) if record.body and record.kind > Kind.KEY else record.data
    expect(words.encode() not in data, "no comment", "the comment")
    named = critic.peer_id.encode() in data or critic.identity.public in data
    expect(not named, "no id", "the id of the peer that commented")
