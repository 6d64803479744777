"""Section 21's digests as the tester works them out, from a plain list of records."""

from collections.abc import Iterable
from itertools import groupby

from overlay.wire.spaces import END, Parsed, short_hash

LEAF = 256 << 32


def within(records: Iterable[Parsed], start: int = 0, end: int = END) -> list[Parsed]:
    found = [record for record in records if start <= record.position < end]
    return sorted(found, key=lambda record: (record.position, record.id))


def item(record: Parsed) -> bytes:
    return record.header.step.to_bytes(4) + record.id


def flat_digest(records: Iterable[Parsed]) -> bytes:
    return short_hash(b"".join(record.id for record in within(records)))


def root(records: Iterable[Parsed]) -> bytes:
    leaves = groupby(within(records), key=lambda record: record.position // LEAF)
    return short_hash(b"".join(flat_digest(leaf) for _, leaf in leaves))


def digest(records: Iterable[Parsed], start: int, end: int) -> bytes:
    if not (found := within(records, start, end)):
        return b""
    return flat_digest(found) if start % LEAF or end % LEAF else root(found)
