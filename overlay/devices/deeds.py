"""Saying in plain words what a record would do, so that its person can tell whether it is theirs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from overlay.history.cutting import Uncut
from overlay.social.circles.circle_list import CircleList
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.settings import Choice, read_setting
from overlay.wire.errors import Violation
from overlay.wire.identity import peer_id_of
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import parse
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.messages_pb2 import DirectMessage
from overlay.wire.schema.order_pb2 import Ruling
from overlay.wire.schema.social_pb2 import Edit, Post, Remark, Reply, Share
from overlay.wire.spaces import Space

_VERBS: dict[int, str] = {
    Kind.ADD: "Added {person}",
    Kind.REMOVE: "Removed {person}",
    Kind.PROMOTE: "Made {person} an organiser",
    Kind.DEMOTE: "Made {person} an ordinary member",
    Kind.SERVERS: "Changed the servers",
    Kind.REVOKE: "Ended the invites",
    Kind.CLOSE: "Closed the circle",
    Kind.DELETE: "Deleted this",
    Kind.POST: "Posted",
    Kind.EDIT: "Edited a post",
    Kind.PIN: "Changed a pin",
    Kind.REPLY: "Replied",
    Kind.TAKEDOWN: "Took down a post or a reply",
    Kind.RESTORE: "Brought back a post or a reply",
    Kind.INTRODUCTION: "Introduced a new member",
    Kind.MESSAGE: "Sent a message",
    Kind.VOTE: "Voted",
    Kind.CLOSING: "Closed or opened a poll",
    Kind.POOL_ITEMS: "Added to the pool",
}
_UNKNOWN = "Wrote something that this version cannot show"
_WHO = {1: "every member", 2: "only organisers"}
# For a setting that is on, and for one that is off.
_CHOICES = {
    "friend": ("Became friends with {person}", "Ended the friendship with {person}"),
    "blocked": ("Blocked {person}", "Unblocked {person}"),
    "muted": ("Muted {person}", "Unmuted {person}"),
    "followed": ("Followed {person}", "Stopped following {person}"),
    "circle": ("Joined or left a circle",) * 2,
    "writes to": ("Began to send messages to {person}",) * 2,
    "hears from": ("Began to get messages from {person}",) * 2,
    "name": ("Changed your name",) * 2,
    "avatar": ("Changed your picture",) * 2,
}
# Settings that are not shown: the program made them by itself, or the revocation has ended them anyway.
_BOOKKEEPING = (
    "read", "post", "replied", "edition", "called", "device", "words saved", "invite", "circle invite",
    "roster",
)  # fmt: skip


class Deed(NamedTuple):
    words: str  # such as "Posted in Choir"
    text: str = ""  # of the post, reply or message that it concerns
    dated: float | None = None
    befriends: bool = False  # it makes a friend, whose pass must be kept along with it


class _Said(NamedTuple):
    text: str = ""
    dated: int = 0  # in milliseconds
    extras: Sequence[str] = ()  # what a reader would get beside the text


class Deeds:
    def __init__(self, me: str, people: People, circle_list: CircleList, preferences: Preferences) -> None:
        self._me, self._people, self._circle_list, self._preferences = me, people, circle_list, preferences

    def of(self, uncut: Uncut) -> Deed | None:
        """None for a record that means nothing by itself, or that its writer made up."""
        kind, body = uncut.record.kind, uncut.body
        with suppress(Violation):
            if kind == Kind.SETTING:
                return self._choice(choice) if body and (choice := read_setting(body)) else None
            said = _Said("(This device cannot read it.)") if body is None else _said(uncut.about.kind, body)
            words = self._verb(kind, body or b"") + self._place(uncut.space)
            if uncut.about is not uncut.record:
                return Deed(words, said.text)
            extras = f", with {' and '.join(said.extras)}" if said.extras else ""
            return Deed(words + extras, said.text, said.dated / 1000 or None)
        return None

    def _verb(self, kind: int, body: bytes) -> str:
        if kind == Kind.RULING:
            return _ruled(parse(Ruling, body))
        if kind == Kind.SHARE:
            author = parse(Share, body).author
            return f"Shared a post of {self._label(author)}'s" if author else "Took back a share"
        named = parse(RosterChange, body).person if kind < Kind.KEY else b""
        return _VERBS.get(kind, _UNKNOWN).format(
            person=self._label(peer_id_of(named)) if named else "someone"
        )

    def _choice(self, choice: Choice) -> Deed | None:
        subject, _, key = choice.name.partition("/")
        if subject in _BOOKKEEPING:
            return None
        value = choice.value
        on = bool(value.get("personal") if subject == "friend" and isinstance(value, dict) else value)
        if subject not in _CHOICES:
            return Deed("Changed a setting", subject)
        text = value if subject == "name" and isinstance(value, str) else ""
        words = _CHOICES[subject][not on].format(person=self._label(key))
        return Deed(words, text, befriends=subject == "friend" and on)

    def _label(self, person: str) -> str:
        return "yourself" if person == self._me else self._people.label(person)

    def _place(self, space: Space) -> str:
        if space.sort is Sort.CIRCLE:
            if entry := self._circle_list.get(space.nonce.hex()):
                return f" in {self._circle_list.label(entry)}"
            readers = self._preferences.under("writes to").items()
            return "".join(
                f" to {self._label(peer)}" for peer, nonce in readers if nonce == space.nonce.hex()
            )
        if space.sort is Sort.PUBLIC:
            return " in public"
        return " among your friends" if space.owner == self._me else f" at {self._label(space.owner)}'s"


def _ruled(ruling: Ruling) -> str:
    parts = [
        f"changed the name to {ruling.name}" if ruling.name else "",
        f"let {_WHO[ruling.posting]} post" if ruling.posting in _WHO else "",
        f"let {_WHO[ruling.pinning]} pin" if ruling.pinning in _WHO else "",
        "ended a pin" if ruling.unpin else "",
        "settled which posts came before a limit" if ruling.cut else "",
    ]
    words = " and ".join(filter(None, parts)) or "changed a rule"
    return words[0].upper() + words[1:]


def _said(kind: int, body: bytes) -> _Said:
    if kind == Kind.EDIT:
        edit = parse(Edit, body)
        return _Said(edit.text, edit.edited, ["a time or a place"] * edit.HasField("event"))
    if kind == Kind.REPLY:
        remark = parse(Remark, parse(Reply, body).remark)
        return _Said(remark.text, remark.created)
    if kind not in (Kind.POST, Kind.MESSAGE):
        return _Said()
    said = parse(Post, body) if kind == Kind.POST else parse(DirectMessage, body)
    count = len(said.pictures)
    extras = ["a picture" if count == 1 else f"{count} pictures"] if count else []
    extras += [f"the file {each.name}" for each in said.files]
    if isinstance(said, Post) and said.HasField("poll"):
        extras.append("an event" if said.poll.starts else f"a poll ({', '.join(said.poll.choices)})")
    return _Said(said.text, said.created, extras)
