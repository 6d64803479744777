"""One visitor's view of one space that the target holds."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import trio

from overlay.conformance.case import Failure, expect
from overlay.conformance.keys import Key, opened
from overlay.conformance.line import awaiting
from overlay.conformance.visitor import Visitor
from overlay.conformance.writer import Said, Writer
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, KeyCopies, Range
from overlay.wire.spaces import END, Parsed, Space, mark, read_record

T = TypeVar("T")

_POLL_SECONDS = 0.1


async def eventually(what: str, look: Callable[[], Awaitable[T | None]]) -> T:
    """The target writes in its own time, so a case looks again until it finds something."""
    with awaiting(what):
        while not (found := await look()):
            await trio.sleep(_POLL_SECONDS)
    return found


class Replica:
    def __init__(self, visitor: Visitor, space: Space, proof: bytes = b"") -> None:
        self.visitor, self.space, self.proof = visitor, space, proof
        self.peer_id, self.writer = visitor.peer_id, Writer(visitor.identity, space)

    def request(self, **fields: Any) -> Exchange:
        return Exchange(space=self.space.name(), proof=self.proof, **fields)

    async def exchange(self, **fields: Any) -> Exchanged:
        return await self.visitor.request(self.request(**fields), Exchanged)

    async def give(self, *records: Parsed | Said | bytes, copies: Iterable[KeyCopies] = ()) -> Exchanged:
        parsed = (each.record if isinstance(each, Said) else each for each in records)
        give = [each if isinstance(each, bytes) else each.data for each in parsed]
        return await self.exchange(give=give, copies=copies)

    async def may_read(self) -> bool:
        return bool((await self.exchange()).root)

    async def records(self, thread: bytes = b"") -> list[Parsed]:
        """All that the target hands over, in the order in which it does."""
        records, wanted = list[Parsed](), [Range(end=END)]
        while wanted:
            reply = await self.exchange(ranges=wanted, thread=thread)
            records += [read_record(data, self.space.id) for data in reply.records]
            wanted = [Range(start=span.start, end=span.end) for span in reply.ranges if span.unanswered]
        return records

    async def find(self, what: str, wanted: Callable[[Parsed], object]) -> Parsed:
        """Expect the target to hold such a record, now or soon."""

        async def look() -> Parsed | None:
            return next(filter(wanted, await self.records()), None)

        record = await eventually(f"that the target holds {what}", look)
        expect(record.is_signed(), "a validly signed record", "a wrong signature")
        return record

    async def post(self, id: str) -> Said:
        """The record of a post of the target's."""
        author = self.visitor.target.peer_id
        thread = mark(author, bytes.fromhex(id))
        record = await self.find(
            f"the post {id}", lambda each: each.kind == Kind.POST and each.header.marks[:1] == [thread]
        )
        return Said(record, id, author)

    async def handed(self, key: bytes) -> list[bytes]:
        """The secrets that the target hands over when it is asked for a key."""
        return opened(self.visitor.identity, self.space, (await self.exchange(keys=[key])).copies)

    async def key(self, record: Parsed) -> Key:
        """Expect the target to hand over the key of a record."""
        keeper = self.space.owner if self.space.sort is Sort.FRIENDS else record.writer
        for secret in await self.handed(record.header.key):
            if (key := Key(keeper, secret)).id == record.header.key:
                return key
        raise Failure("a copy of the key that the record names", "none that opens to it")

    async def read(self, record: Parsed) -> bytes:
        return record.body if self.space.sort is Sort.PUBLIC else (await self.key(record)).decrypt(record)

    async def expect_kept(self, *records: Parsed | Said) -> None:
        held = {each.data for each in await self.records()}
        for each in records:
            record = each.record if isinstance(each, Said) else each
            expect(record.data in held, f"the record of kind {record.kind}, unchanged", "no such record")

    async def expect_absent(self, *records: Parsed | Said) -> None:
        held = {each.id for each in await self.records()}
        for each in records:
            record = each.record if isinstance(each, Said) else each
            expect(record.id not in held, "that the record is left out", f"the record of kind {record.kind}")

    async def expect_erased(self, *said: Said) -> None:
        held = {each.id: each for each in await self.records()}
        for each in said:
            expect(each.record.id in held, "the record's header", "no such record")
            expect(not held[each.record.id].body, "a record with no body", "its body")

    async def expect_shut(self) -> None:
        """Expect no more than a farewell."""
        reply = await self.exchange(ranges=[Range(end=END)])
        expect(not reply.root, "no root", "a root")
        kinds = [kind for data in reply.records if (kind := Parsed(data).kind) >= Kind.KEY]
        expect(not (kinds or reply.copies or reply.ranges), "nothing of the space", f"kinds {kinds}")
