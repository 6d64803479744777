"""A visitor's answers when the target comes to sync. It keeps whatever it is given, and judges nothing."""

import os

from overlay.conformance import ranges
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, KeyCopies, Watch, Watched
from overlay.wire.spaces import Parsed, Space, read_record, read_space


class Holder:
    def __init__(self) -> None:
        self._spaces: dict[bytes, dict[bytes, Parsed]] = {}
        self._watched: list[bytes] = []
        self._token = os.urandom(8)
        self.copies: list[KeyCopies] = []  # handed over with every reply

    def hold(self, space: Space, *records: Parsed) -> None:
        self._spaces.setdefault(space.id, {}).update({record.id: record for record in records})

    def records(self, space: Space) -> list[Parsed]:
        return ranges.within(self._spaces.get(space.id, {}).values())

    def watch(self, watch: Watch) -> Watched:
        """It reports every space as changed, which costs the target no more than a comparison."""
        self._watched = list(dict.fromkeys([*(self._watched if watch.token else ()), *watch.spaces]))
        reply = Watched(token=self._token)
        for space in self._watched:
            held = self._spaces.get(space)
            reply.states.add(space=space, root=b"" if held is None else ranges.root(held.values()))
        return reply

    def exchange(self, exchange: Exchange) -> Exchanged:
        space = read_space(exchange.space)
        if space.id not in self._spaces:
            return Exchanged()
        self.hold(space, *(read_record(data, space.id) for data in exchange.give))
        held, fetch = self.records(space), set(exchange.fetch)
        reply = Exchanged(root=ranges.root(held), copies=self.copies)
        reply.records.extend(record.data for record in held if ranges.item(record) in fetch)
        for span in exchange.ranges:
            found = ranges.within(held, span.start, span.end)
            if not span.digest:
                reply.records.extend(record.data for record in found)
            elif span.digest != ranges.digest(held, span.start, span.end):
                reply.ranges.add(start=span.start, end=span.end, listed=True, items=map(ranges.item, found))
        return reply
