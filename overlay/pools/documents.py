"""Between the wire's documents and the objects of `recsys.pooling`."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from google.protobuf.message import Message

from overlay.pools.charter import Charter
from overlay.pools.results import Model
from overlay.wire.primitives import SIGNATURE_BYTES
from overlay.wire.records import M, check_count, parse
from overlay.wire.schema import pools_pb2 as pb
from recsys.pooling.cells import CELL
from recsys.pooling.floors import MAX_CONTRIBUTORS, Refusal
from recsys.pooling.groups import Enrolment, GroupKey, Roster
from recsys.pooling.rounds import SEALED_SEED, Approval, Header, Round, Share
from recsys.pooling.sums import Sums

if TYPE_CHECKING:
    from recsys.pooling.circle.shares import Piece

# A person's own key signs in 64 bytes. Another of their devices adds its key, and the proof
# that it is theirs.
_SIGNATURE_SIZES = SIGNATURE_BYTES, 160

# Each has a message with the same fields.
Part = TypeVar("Part", Enrolment, GroupKey, Header, Approval, Share, "Piece")


def to_wire(kind: type[M], part: Part) -> M:
    return kind(**{field.name: getattr(part, field.name) for field in fields(part)})


def from_wire(kind: type[Part], message: Message) -> Part:
    return kind(*(getattr(message, field.name) for field in fields(kind)))


def all_from_wire(kind: type[Part], messages: Iterable[Message]) -> list[Part]:
    parts = []
    for message in messages:
        parts.append(from_wire(kind, message))
        check_count("parts of a round", len(parts), MAX_CONTRIBUTORS)
    return parts


def read_round(charter: Charter, number: int, terms: pb.PoolTerms) -> Round:
    check_count("members on a roster", len(terms.roster), MAX_CONTRIBUTORS)
    roster = Roster(bytes.fromhex(charter.id), number, tuple(terms.roster))
    keys = tuple(all_from_wire(GroupKey, terms.keys))
    return Round(charter.items, charter.floors, charter.coordinator, roster, keys)


def read_set(chosen: pb.PoolSet) -> list[tuple[str, bytes]]:
    check_count("contributors", len(chosen.members), MAX_CONTRIBUTORS)
    if len(chosen.members) != len(chosen.headers):
        raise Refusal("a set names one header for each member")
    return list(zip(chosen.members, chosen.headers, strict=True))


def write_headers(headers: Iterable[Header]) -> bytes:
    return b"".join(
        header.flags + header.seeds + bytes([len(header.signature)]) + header.signature for header in headers
    )


def header_size(round: Round) -> int:
    """The most that one header takes."""
    return round.items * CELL.itemsize + len(round.keys) * SEALED_SEED + 1 + max(_SIGNATURE_SIZES)


def read_headers(round: Round, members: Sequence[str], data: bytes) -> list[Header]:
    headers, stream = [], io.BytesIO(data)
    for member in members:
        flags, seeds = stream.read(round.items * CELL.itemsize), stream.read(len(round.keys) * SEALED_SEED)
        size = int.from_bytes(stream.read(1))
        if size not in _SIGNATURE_SIZES or len(signature := stream.read(size)) != size:
            raise Refusal("a set needs one header for each member")
        headers.append(Header(member, flags, seeds, signature))
    if stream.read(1):
        raise Refusal("a set needs one header for each member")
    return headers


def write_model(sums: Sums, with_products: bool = True) -> bytes:
    return pb.PoolModel(
        contributions=sums.contributions,
        raters=sums.raters.tolist(),
        totals=sums.totals.tolist(),
        paired=sums.paired.tolist(),
        products=sums.triangle.tolist() if with_products else (),
    ).SerializeToString()


def read_model_size(data: bytes) -> Model:
    """Of a model that `read_model` has accepted before. This leaves its millions of products packed."""
    model = parse(pb.PoolModel, data)
    return Model(model.contributions, sum(raters > 0 for raters in model.raters), len(model.paired))


def read_model(charter: Charter, data: bytes, with_products: bool = True) -> Sums:
    """Refuses a model that the pool's members cannot have made. A summary's products read as zeros."""
    model = parse(pb.PoolModel, data)
    size = len(model.paired)
    if not size <= len(model.raters) == len(model.totals) == charter.items or len(model.products) > size**2:
        raise Refusal("the model does not fit the catalogue")
    raters, totals, paired, products = (
        np.fromiter(part, np.int64, len(part))
        for part in (model.raters, model.totals, model.paired, model.products)
    )
    triangle = products if with_products else np.zeros(size * (size + 1) // 2, np.int64)
    sums = Sums.from_triangle(model.contributions, raters, totals, paired, triangle)
    sums.check(charter.scale)
    if sums.contributions < charter.floors.contributors or (raters[raters > 0] < charter.floors.raters).any():
        raise Refusal("the model is below the pool's floors")
    return sums
