"""Sections 9 to 11, for a reader: what the target shows of a friend's records.

A control command is slow, so the friend writes for all these cases at once, and one timeline serves them.
"""

from dataclasses import dataclass
from typing import Any

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import padding, some_id
from overlay.conformance.spaces import followed, publish
from overlay.conformance.tester import Tester
from overlay.conformance.writer import Said, Writer
from overlay.wire import limits
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Answer
from overlay.wire.schema.social_pb2 import Picture
from overlay.wire.spaces import Parsed

_TEXT = "שלום 🌍\nsecond line"
_PICTURE = "0" * 32
_OTHER = Identity(bytes(32)).peer_id


def _edges(past: int) -> dict[str, dict[str, Any]]:
    return {
        "MAX_TEXT": {"text": "t" * (limits.MAX_TEXT + past)},
        "MAX_NAME in an author's name": {"author_name": "n" * (limits.MAX_NAME + past)},
        "MAX_NAME in a content type": {"content_type": "text/".ljust(limits.MAX_NAME + past, "c")},
        "MAX_ALT": {"pictures": [Picture(id=_PICTURE, alt="a" * (limits.MAX_ALT + past))]},
    }


_SOUND: dict[str, dict[str, Any]] = {
    "is dated 1970": {"created": 0},
    "is dated centuries ahead": {"created": 2**47},
    "has MAX_PICTURES pictures": {"pictures": [Picture(id=_PICTURE)] * limits.MAX_PICTURES},
    "has a large unknown field": {"extra": padding(limits.MAX_POST - 256)},
    **{f"is at {name}": shape for name, shape in _edges(0).items()},
}
_UNSOUND: dict[str, dict[str, Any]] = {
    "names another author": {"author": _OTHER},
    "says that it is public": {"public": True},
    "names a circle": {"circle": _PICTURE},
    "has no mark": {"header": {"marks": []}},
    "has another mark than its own": {"header": {"marks": [bytes(16)]}},
    "is dated past the year 9999": {"created": 2**64 - 1},
    "is past MAX_POST": {"extra": padding(limits.MAX_POST)},
    **{f"is past {name}": shape for name, shape in _edges(1).items()},
}
_UNSOUND_REPLIES: dict[str, dict[str, Any]] = {
    "names another writer": {"writer": _OTHER},
    "names another post than its first mark": {"post": _PICTURE},
    "is past MAX_REMARK": {"text": "t" * (limits.MAX_REMARK + 1)},
    "is past MAX_NAME": {"writer_name": "n" * (limits.MAX_NAME + 1)},
}
_OTHER_PICTURES = "has other pictures than its header's files"


@dataclass
class _Shown:
    said: dict[str, Said]  # by what a case calls each
    timeline: dict[str, Any]

    def text(self, name: str) -> str | None:
        text: str | None = self.timeline.get(self.said[name].id, {}).get("text")
        return text

    def replies(self, name: str) -> list[str]:
        expect(self.text(name), "the post", "no such post")
        return [reply["text"] for reply in self.timeline[self.said[name].id]["replies"]]


async def _write(t: Tester) -> _Shown:
    replica = await followed(t, friend := await t.new_friend())
    author = replica.writer
    guest, other = (Writer(Identity(), replica.space, author.key) for _ in range(2))
    plain: dict[str, Any] = {"text": _TEXT}
    said = {name: author.post(**plain | shape) for name, shape in (_SOUND | _UNSOUND).items()}
    said[_OTHER_PICTURES] = author.post({"files": [bytes([1]) * 16]}, pictures=[Picture(id=_PICTURE)])
    for name in ("edited", "edited by another", "deleted", "deleted by another", "ordered", "thinned"):
        said[name] = author.post(text=_TEXT)
    later: list[Parsed | Said] = [
        author.edit(said["edited"], "second", version=2),
        author.edit(said["edited"], "first", version=1),
        guest.edit(said["edited by another"], "another's"),
        author.delete(said["deleted"]),
        guest.delete(said["deleted by another"]),
        guest.reply(said["ordered"], text="third", turn=3, created=0),
        author.reply(said["ordered"], text="first", turn=1, created=2**47),
        other.reply(said["ordered"], text="second", turn=2),
    ]
    for name, shape in _UNSOUND_REPLIES.items():
        said[f"reply {name}"] = post = author.post()
        later.append(guest.reply(post, **shape))
    said["reply lacks a mark"] = post = author.post()
    later.append(guest.reply(post, {"marks": [post.thread]}))
    for text, deleter in (("by its writer", guest), ("by the author", author), ("by another", other)):
        later += [reply := guest.reply(said["thinned"], text=text), deleter.delete(reply)]
    said["deleted first"] = author.post()
    await publish(replica, author.delete(said["deleted first"]))
    await publish(replica, author.grant(guest.peer_id), author.grant(other.peer_id), *said.values())
    await publish(replica, *later)
    answer = Answer(digest=bytes.fromhex(some_id()))
    for name, number in zip(_SOUND, ("nan", "inf", "-1e30"), strict=False):
        id = bytes.fromhex(said[name].id)
        answer.entries.add(post=id, score=float(number), popularity=float(number), basis=2**32 - 1)
    friend.answers["Ask"] = lambda ask: answer
    shown = _Shown(said, await t.timeline())
    expect(shown.text("ordered"), "a friend's plain post in the timeline", "no such post")
    return shown


async def _shown(t: Tester) -> _Shown:
    return await t.once("reading", lambda: _write(t))


@case("9.4", each={name: name for name in _SOUND})
async def sound(t: Tester, name: str) -> None:
    """A friend's post that {} is shown with its text unchanged."""
    expect_equal("the text", _SOUND[name].get("text", _TEXT), (await _shown(t)).text(name))


@case("9.5", each={name: name for name in _UNSOUND})
async def unsound(t: Tester, name: str) -> None:
    """A post in a friends space that {} is not shown."""
    expect((await _shown(t)).text(name) is None, "no such post", "the post")


@case("9.6")
async def edited(t: Tester) -> None:
    """The edit with the highest version is shown under the post's id, though a lower one is later."""
    expect_equal("the text", "second", (await _shown(t)).text("edited"))


@case("9.6")
async def edited_by_another(t: Tester) -> None:
    """An edit by another than the author changes nothing."""
    expect_equal("the text", _TEXT, (await _shown(t)).text("edited by another"))


@case("9.7", each={"after it": "deleted", "before it": "deleted first"})
async def deleted(t: Tester, name: str) -> None:
    """A post is not shown if its author's DELETE comes {}."""
    expect((await _shown(t)).text(name) is None, "no deleted post", "the deleted post")


@case("9.7")
async def deleted_by_another(t: Tester) -> None:
    """A post is still shown after another writer's DELETE."""
    expect_equal("the text", _TEXT, (await _shown(t)).text("deleted by another"))


@case("10.6")
async def ordered(t: Tester) -> None:
    """Replies by three writers are shown in the order of their turns, whatever their dates."""
    expect_equal("the replies", ["first", "second", "third"], (await _shown(t)).replies("ordered"))


@case("10.7", each={name: name for name in (*_UNSOUND_REPLIES, "lacks a mark")})
async def unsound_reply(t: Tester, name: str) -> None:
    """A reply that {} is not shown."""
    expect_equal("how many replies", 0, len((await _shown(t)).replies(f"reply {name}")))


@case("10.8")
async def removed(t: Tester) -> None:
    """A reply is removed by its writer's DELETE or the post's author's, and by nobody else's."""
    expect_equal("the replies", ["by another"], (await _shown(t)).replies("thinned"))


@case("11.1")
async def other_pictures(t: Tester) -> None:
    """A post whose pictures are not its header's files is not shown."""
    expect((await _shown(t)).text(_OTHER_PICTURES) is None, "no such post", "the post")
