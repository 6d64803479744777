"""Section 9, for an author: what the target answers."""

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import by_id, react, some_id
from overlay.conformance.tester import Tester
from overlay.wire import limits
from overlay.wire.errors import Code
from overlay.wire.identity import verify
from overlay.wire.posts import read_post
from overlay.wire.schema.core_pb2 import Answer, Ask, Browse, Delete


async def _both_posts(t: Tester) -> tuple[str, str]:
    return await t.post(), await t.post(public=True)


async def _whole_answer(t: Tester) -> Answer:
    await _both_posts(t)
    answer = await (await t.friend()).request(Ask(), Answer)
    expect(answer.entries, "some entries", "none")
    return answer


@case("9.1")
async def earlier_posts(t: Tester) -> None:
    """A new friend's first answer holds an earlier post, with its text as it was written."""
    text = "Héllo 🌍 שלום"
    post = await t.new_post(text=text)
    entries = by_id(await (await t.new_friend()).request(Ask(), Answer))
    expect(post in entries, f"the post {post}", list(entries))
    read = read_post(entries[post].post)
    expect_equal("the author and the text", (t.target.peer_id, text), (read.author, read.text))


@case("9.1")
async def within_limits(t: Tester) -> None:
    """An Ask with the highest `limit` gets an answer within MAX_ENTRIES."""
    answer = await (await t.friend()).request(Ask(limit=2**32 - 1), Answer)
    expect(len(answer.entries) <= limits.MAX_ENTRIES, "at most MAX_ENTRIES entries", len(answer.entries))


@case("9.2")
async def scored(t: Tester) -> None:
    """Each entry has a score, a popularity and a basis, within their ranges."""
    for entry in (await _whole_answer(t)).entries:
        missing = [name for name in ("score", "popularity", "basis") if not entry.HasField(name)]
        expect(not missing, "all three fields", f"no {missing}")
        expect(0 <= entry.score <= 1, "a score from 0 to 1", entry.score)
        expect(0 <= entry.popularity <= 1000, "a popularity from 0 to 1,000", entry.popularity)


@case("9.3")
async def signed_if_public(t: Tester) -> None:
    """A public post comes with its author's signature, and a post for friends with none."""
    for entry in (await _whole_answer(t)).entries:
        if (post := read_post(entry.post)).public:
            verify(post.author, "post", entry.post, entry.signature)
        else:
            expect_equal("the signature of a post for friends", b"", entry.signature)


@case("9.4")
async def limited(t: Tester) -> None:
    """An Ask with a `limit` of 1 gets one of the author's posts."""
    await _both_posts(t)
    answer = await (await t.new_friend()).request(Ask(limit=1), Answer)
    plain = [e for e in answer.entries if not e.shared and not read_post(e.post).pinned_until]
    expect_equal("posts", 1, len(plain))


@case("9.5")
async def changed(t: Tester) -> None:
    """An Ask with the digest from before a new post gets the whole answer."""
    before, post = await _whole_answer(t), await t.new_post()
    after = await (await t.friend()).request(Ask(have=before.digest), Answer)
    expect(not after.unchanged and post in by_id(after), "an answer with the new post", list(by_id(after)))


@case("9.5", should=True)
async def unchanged(t: Tester) -> None:
    """An Ask with the current digest gets `unchanged` and no entries."""
    again = await (await t.friend()).request(Ask(have=(await _whole_answer(t)).digest), Answer)
    expect_equal("unchanged, and entries", (True, 0), (again.unchanged, len(again.entries)))


@case("9.6")
async def browses_public(t: Tester) -> None:
    """A stranger's Browse gets public posts alone, without scores."""
    _, public = await _both_posts(t)
    entries = by_id(await (await t.stranger()).request(Browse(), Answer))
    expect(public in entries, f"the post {public}", list(entries))
    expect(all(read_post(e.post).public for e in entries.values()), "public posts", "a post for friends")
    expect(not any(e.score or e.popularity or e.basis for e in entries.values()), "no scores", "scores")


@case("9.6", each={"a post for friends": True, "a post that does not exist": False})
async def browses_nothing(t: Tester, exists: bool) -> None:
    """A stranger's Browse for {} gets an empty answer."""
    post = await t.post() if exists else some_id()
    expect_equal("posts", {}, by_id(await (await t.stranger()).request(Browse(post=post), Answer)))


@case("9.6")
async def pages(t: Tester) -> None:
    """A friend's Browse gets the newest first, and with `before` only those older than that post."""
    await _both_posts(t)
    friend, newest = await t.friend(), await t.new_post()
    first = list(by_id(await friend.request(Browse(), Answer)))
    expect_equal("the first post", [newest], first[:1])
    second = list(by_id(await friend.request(Browse(before=newest), Answer)))
    expect_equal("the next posts", first[1:3], second[:2])


@case("9.7", each={"Ask": Ask, "Browse": Browse})
async def keeps_reactions(t: Tester, kind: type[Ask]) -> None:
    """The answer to a friend's {} holds neither another peer's comment nor that peer's id."""
    post, critic, words = await t.post(public=True), await t.stranger(), some_id()
    await critic.tell(react(post, "comment", text=words))
    data = (await (await t.friend()).request(kind(), Answer)).SerializeToString()
    expect(words.encode() not in data, "no comment", "the comment")
    expect(critic.peer_id.encode() not in data, "no id", "the id of the peer that commented")


@case("9.8")
async def deleted(t: Tester) -> None:
    """A deleted post leaves the answers and takes no reaction, and friends get a signed Delete."""
    friend, post = await t.friend(), await t.new_post()
    await friend.request(Ask(), Answer)
    await t.control("delete", post)
    for request in (Ask(), Browse(), Browse(post=post)):
        expect(post not in by_id(await friend.request(request, Answer)), "no deleted post", "the post")
    await friend.refused(react(post, "like"), Code.FORBIDDEN)
    delete = await friend.receive(Delete, lambda delete: delete.post == post)
    verify(t.target.peer_id, "deletion", post.encode(), delete.signature)


@case("9.14", should=True)
async def pushes(t: Tester) -> None:
    """A friend is sent an answer with a new post, without asking."""
    friend, post = await t.friend(), await t.new_post()
    await friend.receive(Answer, lambda answer: post in by_id(answer))
