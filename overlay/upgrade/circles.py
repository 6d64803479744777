"""Reading format 1's circles, and writing the roster of each that we organise."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from overlay.social.circles.circle_list import Entry
from overlay.upgrade.backlog import Backlog, Owed, Row
from overlay.upgrade.parts import Services, value, values
from overlay.upgrade.people import assume
from overlay.wire.errors import Violation
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.social_pb2 import Contact, Introduction

# A request to join that format 1 left in the mail has no id, and must not pass for one that we have answered.
_REQUEST = b"format 1"
_STAGES = {"member": "joined", "left": "withdrawn"}  # the others keep their names
# The numbers of fields in format 1's Signed, Roster, CircleMember and CircleEnd.
_BODY, _MEMBERS, _PEER, _TOKEN, _CLOSED = 1, 4, 1, 5, 4


@dataclass
class OldRoster:
    members: dict[str, str] = field(default_factory=dict)  # each with their token, in hex
    gone: list[str] = field(default_factory=list)  # they may come back with the present invite
    barred: list[str] = field(default_factory=list)  # these may not
    closed: bool = False


def read_circles(services: Services, backlog: Backlog) -> None:
    db, me, restored = services.context.db, services.context.me, services.delivery.restored
    for circle, organiser, charter, state, joined, version, secret, problem, signed in db.rows(
        """SELECT id, organiser, charter, state, joined, version, secret, problem, roster FROM old_circles
           ORDER BY rowid"""
    ):
        if organiser != me and not joined:
            continue  # we only looked at it
        stage = _STAGES.get(state, state)
        entry = Entry(organiser, charter, stage, was_member=bool(version), hints=_hints(services, organiser))
        if organiser == me:
            roster = _read_roster(services, circle, signed, secret, closed=state != "member")
            backlog.add([Row(Owed.ROSTER, circle, audience=circle, value=json.dumps(asdict(roster)))])
            services.history.follow(entry.space, stale=restored)
            entry = entry if roster.closed else replace(entry, stage="upgrading")
            if secret and not restored:  # since the backup, it may have been revoked
                invite = {"secret": secret.hex(), "revocations": 1}
                assume(services, backlog, f"circle invite/{circle}", invite)
        else:
            request = f"{joined:032x}" if state == "pending" else ""
            entry = replace(entry, inviter=organiser, secret=secret.hex(), request=request, problem=problem)
        for peer in db.column("SELECT peer FROM old_members WHERE audience = ?", circle):
            services.people.known.set_member(peer, circle, True)
        assume(services, backlog, f"circle/{circle}", asdict(entry))


def _hints(services: Services, organiser: str) -> list[str]:
    """An organiser puts a circle on their own servers."""
    card = services.delivery.directory.card(organiser)
    return [*(card.mailboxes if card else ()), organiser]


def _read_roster(services: Services, circle: str, signed: bytes, secret: bytes, closed: bool) -> OldRoster:
    db, roster = services.context.db, OldRoster(closed=closed)
    tokens: dict[str, str] = {}
    with suppress(Violation):
        for member in values(value(signed, _BODY), _MEMBERS):
            tokens[value(member, _PEER).decode()] = value(member, _TOKEN).hex()
    listed = set(db.column("SELECT peer FROM old_members WHERE audience = ?", circle))
    # Those who have yet to hear of a closing learn of it from the roster, so they must be on it.
    sql = "SELECT recipient, body FROM old_outbox WHERE kind = 'CircleEnd' AND subject = ?"
    listed |= {peer for peer, end in db.rows(sql, circle) if closed and value(end, _CLOSED, 0)}
    roster.members = {peer: tokens.get(peer, "") for peer in (*tokens, *sorted(listed)) if peer in listed}
    for peer, barred in db.rows("SELECT peer, barred FROM old_circle_partings WHERE circle = ?", circle):
        if peer not in listed:
            (roster.barred if secret and barred == secret else roster.gone).append(peer)
    return roster


def write_roster(services: Services, entry: Entry, old: OldRoster) -> None:
    """It says nothing of anyone whom the circle's records already name, so it cannot undo a later change."""
    history, space = services.history, entry.space
    roster = history.roster(space)
    named = {*roster.known, *(change.person for change in roster.valid)}

    def write(kind: Kind, peer: str = "") -> None:
        request = _REQUEST if kind is Kind.ADD else b""
        history.write(space, kind, RosterChange(person=public_key(peer) if peer else b"", request=request))

    def record_partings(people: list[str]) -> None:
        """So that they hear of it if they have not, and so that no older backup can bring them back."""
        for peer in people:
            if peer not in named:
                write(Kind.ADD, peer)
                write(Kind.REMOVE, peer)

    if services.context.me in roster.organisers and not roster.closed:
        record_partings(old.gone)
        if not roster.revocations:  # a removal bars someone only until the next of these
            write(Kind.REVOKE)
        record_partings(old.barred)
        for peer, token in old.members.items():
            if peer not in named:
                write(Kind.ADD, peer)
                card = services.delivery.directory.signed_card(peer) or b""
                introduction = Introduction(
                    person=peer,
                    name=services.people.known.get(peer).name,
                    contact=Contact(card=card, token=bytes.fromhex(token)),
                )
                history.write(space, Kind.INTRODUCTION, introduction)
        if old.closed:
            write(Kind.CLOSE)
    if entry.stage == "upgrading":
        services.circle_list.save(entry, stage="joined")
