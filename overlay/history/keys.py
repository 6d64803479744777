"""The keys that encrypt records: making ours, learning others', and sealing copies for those entitled.

A key's KEY record holds its writer's earlier keys, so the latest key opens all that they wrote before.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from overlay.delivery.delivery import Delivery
from overlay.history.audience import Audience
from overlay.history.store import Held, Store, thread_number
from overlay.wire import limits, primitives
from overlay.wire.devices import Devices
from overlay.wire.errors import Violation
from overlay.wire.identity import Identity, Secret, public_key
from overlay.wire.kinds import Kind, Sort
from overlay.wire.primitives import NONCE_BYTES, Cipher
from overlay.wire.records import parse
from overlay.wire.schema.history_pb2 import DeviceRank, Header, KeyCopies, KeyNote
from overlay.wire.spaces import Parsed, short_hash

READER_BYTES = 8
BOX_BYTES = 80
_INFO = b"p2pcf/2/key"
_PADDING = 8  # the list of those left out grows in such steps, so that its length says little


@dataclass(frozen=True, slots=True)
class Key:
    id: bytes
    keeper: str  # the writer who made it
    secret: bytes
    note: KeyNote


def key_id(secret: bytes, keeper: str) -> bytes:
    """The hash covers the keeper, so that no member can pass off another's key as their own."""
    return short_hash(secret + public_key(keeper))


def reader_tag(person: str) -> bytes:
    return public_key(person)[:READER_BYTES]


def boxes(copies: KeyCopies) -> Iterator[tuple[bytes, bytes]]:
    """Each reader's tag, with their sealed copy."""
    readers, sealed = copies.readers, copies.boxes
    for index in range(min(len(readers) // READER_BYTES, len(sealed) // BOX_BYTES)):
        yield (
            readers[index * READER_BYTES : (index + 1) * READER_BYTES],
            sealed[index * BOX_BYTES : (index + 1) * BOX_BYTES],
        )


class Keys:
    def __init__(self, identity: Identity, delivery: Delivery, store: Store, audience: Audience) -> None:
        self._identity, self._me, self._audience = identity, identity.person, audience
        self._store, self._db = store, store.db
        self._directory, self._rosters = delivery.directory, delivery.rosters

    @property
    def own_id(self) -> bytes:
        """The id of the key that now encrypts our own space."""
        return key_id(self._identity.secret.derive("own space"), self._me)

    def cipher(self, held: Held, key: bytes) -> Cipher | None:
        if held.space.sort is Sort.OWN:
            ours = (secret.derive("own space") for secret in reversed(self._identity.secrets))
            return next((Cipher(each) for each in ours if key_id(each, self._me) == key), None)
        sql = "SELECT secret FROM keys WHERE space = ? AND id = ? AND secret IS NOT NULL"
        secret = self._db.value(sql, held.n, key)
        return Cipher(secret) if secret else None

    def encrypt(self, cipher: Cipher, data: bytes) -> bytes:
        """The device's key is associated data, so that nobody can sign another's ciphertext as their own."""
        nonce = os.urandom(NONCE_BYTES)
        return nonce + cipher.encrypt(nonce, data, self._identity.public)

    def introduce(self, held: Held, number: int, record: Parsed) -> bool:
        """A KEY record has begun to count. Says whether that opened any key."""
        key, keeper = record.header.key, record.writer
        self._db.write(
            """INSERT INTO keys (space, id, keeper, record) VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET record = coalesce(record, excluded.record)""",
            held.n, key, keeper, number,
        )  # fmt: skip
        sql = "SELECT secret FROM keys WHERE space = ? AND id = ? AND keeper = ?"
        secret = self._db.value(sql, held.n, key, keeper)
        if keeper == self._me:
            secret = self._ours(held, record) or secret
        return bool(secret) and self.learn(held, keeper, secret)

    def derive_ours(self, held: Held, record: Parsed) -> None:
        """Learn the key of a KEY record of ours that does not count. It is handed to nobody."""
        if secret := self._ours(held, record):
            self.learn(held, self._me, secret)

    def _ours(self, held: Held, record: Parsed) -> bytes | None:
        ours = (_derive(each, held, record.header.topic) for each in reversed(self._identity.secrets))
        return next((each for each in ours if key_id(each, self._me) == record.header.key), None)

    def open_ours(self, held: Held) -> bool:
        """Try again the keys that another device of ours made with a secret that we lacked."""
        lacking = "n IN (SELECT record FROM keys WHERE space = ? AND keeper = ? AND secret IS NULL)"
        rows = self._store.select(lacking, held.n, self._me)
        return bool(sum(self.introduce(held, number, record) for number, _, record in rows))

    def withdraw(self, held: Held, number: int) -> None:
        """A KEY record has ceased to count, so its key is neither wanted nor handed on."""
        self._db.write(
            "UPDATE keys SET record = NULL, note = NULL WHERE space = ? AND record = ?", held.n, number
        )

    def learn(self, held: Held, keeper: str, secret: bytes) -> bool:
        """Keep a key, and the earlier ones that it opens. Says whether any was new."""
        learnt, secrets = False, [secret]
        while secrets:
            if len(secret := secrets.pop()) != 32:
                continue
            where = held.n, key_id(secret, keeper), keeper
            learnt |= bool(
                self._db.write(
                    """INSERT INTO keys (space, id, keeper, secret) VALUES (?, ?, ?, ?)
                       ON CONFLICT DO UPDATE SET secret = excluded.secret WHERE secret IS NULL""",
                    *where, secret,
                )
            )  # fmt: skip
            data = self._db.value(
                """SELECT data FROM keys JOIN records ON n = record
                   WHERE keys.space = ? AND keys.id = ? AND keeper = ? AND note IS NULL""",
                *where,
            )
            if data and (note := _read_note(Parsed(data), secret)) is not None:
                sql = "UPDATE keys SET note = ? WHERE space = ? AND id = ? AND keeper = ?"
                self._db.write(sql, note.SerializeToString(), *where)
                secrets += note.earlier[: limits.MAX_PARENTS]
        return learnt

    def open_copies(self, held: Held, given: Iterable[KeyCopies]) -> bool:
        """Says whether any gave us a key that we lacked."""
        learnt, mine = False, reader_tag(self._me)
        for copies in given:
            sql = "SELECT keeper FROM keys WHERE space = ? AND id = ? AND secret IS NULL"
            keepers = self._db.column(sql, held.n, copies.key)
            for box in [box for reader, box in boxes(copies) if reader == mine][:1] if keepers else ():
                info = _INFO + held.space.id
                secret = self._identity.unseal(box, info) or self._identity.device_box.open(box, info) or b""
                for keeper in keepers:
                    learnt |= key_id(secret, keeper) == copies.key and self.learn(held, keeper, secret)
        return learnt

    def wanted(self, held: Held) -> list[bytes]:
        """The keys that we lack, each writer's latest first, since that opens their others.

        A KEY record may bear the id of another writer's key. We would ask for that without end.
        """
        return self._db.column(
            """SELECT id FROM keys AS lacking WHERE space = ?1 AND secret IS NULL AND record IS NOT NULL
               AND NOT EXISTS (SELECT 1 FROM keys WHERE space = ?1 AND id = lacking.id AND secret IS NOT NULL)
               ORDER BY row_number() OVER (PARTITION BY keeper ORDER BY record DESC) LIMIT ?2""",
            held.n, limits.MAX_KEYS,
        )  # fmt: skip

    def get(self, held: Held, key: bytes) -> Key | None:
        return next(iter(self._select("space = ? AND id = ?", held.n, key)), None)

    def latest(self, held: Held, keeper: str | None = None) -> list[Key]:
        """Those that no later key opens."""
        keys = self._select("space = ?1 AND keeper = coalesce(?2, keeper)", held.n, keeper)
        opened = {(key.keeper, secret) for key in keys for secret in key.note.earlier}
        return [key for key in keys if (key.keeper, key.secret) not in opened]

    def of_thread(self, held: Held, thread: bytes) -> bytes | None:
        """The key of the record with which the space's owner opened a thread."""
        for _, state, record in self._store.in_thread(held, thread_number(thread), Kind.POST):
            if state and record.writer == held.space.owner:
                return record.header.key
        return None

    def current(self, held: Held) -> bytes | None:
        """Our key, unless someone who may hold it has since been removed, blocked or revoked."""
        latest = self.latest(held, self._me)
        if len(latest) != 1 or latest[0].note.outsiders != self._outsiders(held):
            return None
        # A thief can foresee the note that will be due once their device is out, and write it beforehand.
        making = "n IN (SELECT record FROM keys WHERE space = ? AND id = ? AND keeper = ?)"
        made = self._store.select(making, held.n, latest[0].id, self._me)
        return latest[0].id if any(each.device in self._rosters.own.active for _, _, each in made) else None

    def next(self, held: Held) -> tuple[Header, bytes]:
        """The header and the body of a KEY record for a new key of ours."""
        nonce = os.urandom(16)
        secret = _derive(self._identity.secret, held, nonce)
        # A friends space needs no such list, because its owner alone hands out its keys.
        blocked = self._audience.blocked() if held.space.sort is Sort.CIRCLE else ()
        left_out = [_left_out(secret, person) for person in blocked]
        left_out += [os.urandom(READER_BYTES) for _ in range(_PADDING - len(left_out) % _PADDING)]
        note = KeyNote(
            earlier=[key.secret for key in self.latest(held, self._me)][: limits.MAX_PARENTS],
            left_out=sorted(left_out),
            roster=[head.id for head in self._store.roster(held).heads],
            outsiders=self._outsiders(held),
        )
        for devices in self._readers_with_revocations(held) if held.space.sort is Sort.CIRCLE else ():
            note.ranks.append(DeviceRank(reader=reader_tag(devices.person), rank=devices.rank))
        header = Header(kind=Kind.KEY, topic=nonce, key=key_id(secret, self._me))
        return header, self.encrypt(Cipher(secret), note.SerializeToString())

    def readers(self, held: Held) -> list[str]:
        """Those to whom we may hand this space's keys."""
        if held.stale or not (roster := self._store.roster(held)).understood:
            return []
        if held.space.sort is Sort.CIRCLE:
            return [person for person in roster.known if roster.may_read(person)]
        return self._audience.personal_friends() if held.space.owner == self._me else []

    def seal(self, held: Held, key: Key, readers: Iterable[str]) -> KeyCopies | None:
        """Copies for those of `readers`, who come from `readers()`, whom the key's writer did not block."""
        graph = self._store.roster(held).graph
        # The key may have been made to shut out someone of whose removal we have not heard.
        if graph and not all(head in graph.changes for head in key.note.roster):
            return None
        left_out, tags, sealed = set(key.note.left_out), [], []
        ranks = {each.reader: each.rank for each in key.note.ranks}
        for person in readers:
            if person == key.keeper or _left_out(key.secret, person) in left_out:
                continue
            box_key = self._box_key(person, ranks.get(reader_tag(person), 0))
            if box := box_key and primitives.seal(key.secret, box_key, _INFO + held.space.id):
                tags.append(reader_tag(person))
                sealed.append(box)
        return KeyCopies(key=key.id, readers=b"".join(tags), boxes=b"".join(sealed)) if tags else None

    def _box_key(self, person: str, rank: int) -> bytes | None:
        """The public key to which a person's copy is sealed.

        None if the key's writer knew of a revocation that we do not: we would seal it to the stolen device.
        """
        if rank and self._rosters.of(person).rank < rank:
            return None
        if (box_key := self._directory.box_key(person)) or self._rosters.of(person).endings:
            return box_key
        # We hold no card of theirs, so only their first device can open this copy.
        return primitives.box_key_of(public_key(person))

    def _readers_with_revocations(self, held: Held) -> list[Devices]:
        """The rosters of those readers who have revoked a device."""
        circle, rosters = held.space.sort is Sort.CIRCLE, self._rosters.with_revocations()
        reads = self._store.roster(held).members.__contains__ if circle else self._audience.is_personal
        return [rosters[person] for person in sorted(rosters) if person == self._me or reads(person)]

    def _select(self, condition: str, *values: object) -> list[Key]:
        sql = f"SELECT id, keeper, secret, note FROM keys WHERE {condition} AND note IS NOT NULL"
        rows = self._db.rows(sql, *values)
        return [Key(id, keeper, secret, KeyNote.FromString(note)) for id, keeper, secret, note in rows]

    def _outsiders(self, held: Held) -> bytes:
        """A digest of all who were removed, blocked or revoked. When it changes, we need a new key.

        It is salted with a secret, or a member could test guesses at whom we have blocked.
        """
        blocked = map(public_key, sorted(self._audience.blocked()))
        revoked = (each.state for each in self._readers_with_revocations(held))
        salt = self._identity.derive("own space")
        return short_hash(b"".join([salt, *self._store.roster(held).outsiders, *blocked, *revoked]))


def _derive(secret: Secret, held: Held, nonce: bytes) -> bytes:
    """Our keys follow from our secrets, so each of our devices can read what the others wrote."""
    return secret.derive(f"space key/{held.space.id.hex()}/{nonce.hex()}")


def decrypt(cipher: Cipher, record: Parsed) -> bytes | None:
    body = record.body
    return cipher.decrypt(body[:NONCE_BYTES], body[NONCE_BYTES:], record.header.device)


def _read_note(record: Parsed, secret: bytes) -> KeyNote | None:
    try:
        data = decrypt(Cipher(secret), record)
        return None if data is None else parse(KeyNote, data)
    except Violation:
        return None


def _left_out(secret: bytes, person: str) -> bytes:
    return short_hash(b"left out" + secret + public_key(person))[:READER_BYTES]
