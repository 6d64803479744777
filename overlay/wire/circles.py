"""What names a circle, and what makes its roster well formed."""

import secrets

from overlay.wire import limits
from overlay.wire.cards import open_token
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity, public_key
from overlay.wire.records import (
    check_count,
    check_id,
    check_size,
    content_id,
    open_record,
    parse,
    sign_record,
)
from overlay.wire.schema.circles_pb2 import Roster
from overlay.wire.schema.core_pb2 import Signed

MAX_MEMBERS = 200  # members of a circle, its organiser included
MAX_MEMBER_TOKEN = 256  # a member's token, so that the largest roster fits in a mailbox


def new_charter(name: str) -> str:
    return f"{secrets.token_hex(16)} {name}"


def circle_name(charter: str) -> str:
    nonce, _, name = charter.partition(" ")
    check_id(nonce)
    check_size("circle's name", name, limits.MAX_NAME)
    return name


def circle_id(organiser: str, charter: str) -> str:
    """It covers the organiser, so that nobody else can write a roster for the circle's audience."""
    return content_id(f"{organiser} {charter}".encode())


def sign_roster(identity: Identity, roster: Roster) -> bytes:
    return sign_record(identity, "roster", roster).SerializeToString()


def open_roster(data: bytes, circle: str) -> Roster:
    roster = open_record(Roster, "roster", parse(Signed, data), "organiser")
    if circle_id(roster.organiser, roster.charter) != circle:
        raise Violation(Code.BAD_SIGNATURE, "that is another circle's roster")
    check_count("members", len(roster.members), MAX_MEMBERS)
    for member in roster.members:
        public_key(member.peer_id)
        check_size("name", member.name, limits.MAX_NAME)
    if roster.version >= limits.MAX_VERSION or any(m.joined > limits.MAX_VERSION for m in roster.members):
        raise Violation(Code.MALFORMED, "a version is out of range")
    return roster


def check_member_token(token: bytes, member: str) -> None:
    check_size("token", token, MAX_MEMBER_TOKEN)
    grant = open_token(token)
    if grant.owner != member or grant.holder:
        raise Violation(Code.MALFORMED, "the token must be the member's own, and name no holder")
