"""Lets one of a test's own peers write and serve what the product never would."""

from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, Header, RosterChange
from overlay.wire.spaces import FIRST_STEP, Parsed, sign_record


def choir(peer):
    return peer.circles._circle_list.find("Choir").space


def kept(peer, space):
    """A space's records on a peer's disk, hidden or not, in the order in which they came."""
    store = peer.history._store
    held = store.find(space.id)
    return [record for _, _, record in store.select("space = ? ORDER BY n", held.n)] if held else []


def record(identity, space, kind, body=b"", step=FIRST_STEP, **header):
    return Parsed(sign_record(identity, Header(space=space.id, kind=kind, step=step, **header), body))


def change(identity, space, kind, parents, person="", **body):
    """A roster record that claims to have been written just after `parents`."""
    steps = [each.header.step if isinstance(each, Parsed) else each.step for each in parents]
    body = RosterChange(
        parents=[each.id for each in parents], person=public_key(person) if person else b"", **body
    )
    return record(identity, space, kind, body.SerializeToString(), step=1 + max(steps, default=0))


def chain(identity, space, parents, deeds, **body):
    """One roster record after another, for each kind and person."""
    changes = []
    for kind, person in deeds:
        changes.append(change(identity, space, kind, changes[-1:] or parents, person, **body))
    return changes


def reply_with(identity, space, thread, body=b"junk", **header):
    return record(identity, space, Kind.REPLY, body, marks=[thread], **header)


async def ask(peer, holder, space, **fields):
    peer.delivery.directory.learn(holder.delivery.directory.signed)
    return await peer.delivery.request(holder.peer_id, Exchange(space=space.name(), **fields), Exchanged)


async def give(peer, holder, space, records, page=1000):
    for start in range(0, len(records), page):
        await ask(peer, holder, space, give=[each.data for each in records[start : start + page]])


def passing(peer, kind, outbound=True):
    """A list that gains each such message as it passes the peer's gate."""
    seen = []
    peer.delivery.gate.taps.append(
        lambda each: (
            each.outbound == outbound and isinstance(each.message, kind) and seen.append(each.message)
        )
    )
    return seen


def database_work(peer):
    """A list that gains an item for each thousand instructions that the peer's SQLite runs."""
    work = []
    peer.context.db.connection.set_progress_handler(lambda: work.append(1), 1000)
    return work
