"""A visitor's answers when the target comes to sync. It keeps whatever it is given, and judges nothing."""

import os

from overlay.conformance import ranges
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, KeyCopies, Watch, Watched
from overlay.wire.spaces import Parsed, Space, read_record, read_space


class Holder:
    def __init__(self) -> None:
        self._spaces: dict[bytes, dict[bytes, Parsed]] = {}
        self._told: dict[bytes, bytes] = {}  # the last root of each watched space
        self._token = os.urandom(8)
        self.copies: list[KeyCopies] = []  # handed over with every reply

    def hold(self, space: Space, *records: Parsed) -> None:
        self._spaces.setdefault(space.id, {}).update({record.id: record for record in records})

    def records(self, space: Space) -> list[Parsed]:
        return ranges.within(self._spaces.get(space.id, {}).values())

    def watch(self, watch: Watch) -> Watched:
        reply = Watched(token=self._token)
        self._told = self._told if watch.token else {}
        for space in dict.fromkeys([*self._told, *watch.spaces]):
            root = ranges.root(self._spaces[space].values()) if space in self._spaces else b""
            if space in watch.spaces or root != self._told[space]:
                self._told[space] = reply.states.add(space=space, root=root).root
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
