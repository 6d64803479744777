"""A real peer that is handed records directly, for tests that need to choose each record and its arrival."""

from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from overlay.history.ranges import View
from overlay.wire.kinds import Kind
from overlay.wire.spaces import END, Parsed
from tests.kit.world import World


class Holder:
    def __init__(self, peer, space):
        self.peer, self._space, self._store = peer, space, peer.history._store
        self._held = self._store.open(space)

    @property
    def roster(self):
        return self.peer.history.roster(self._space)

    @property
    def root(self):
        return self.peer.history.root(self._space)

    def take(self, records):
        self.peer.history._intake.take(self._held, [record.data for record in records], "")

    def has(self, record):
        return bool(self._store.select("space = ? AND id = ?", self._held.n, record.id))

    def counted(self):
        return [Parsed(data) for *_, data in View(self._store, self._held).records(0, END)]

    def bodies(self):
        """Those of the posts that count."""
        return {record.body for record in self.counted() if record.kind == Kind.POST and record.body}


@asynccontextmanager
async def fresh_world():
    """Hypothesis runs a test many times, and a fixture would serve all of those runs."""
    with TemporaryDirectory() as folder:
        async with trio.open_nursery() as nursery:
            yield World(Path(folder), nursery)
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def holders(space, count):
    async with fresh_world() as world:
        yield [Holder(await world.start(f"holder {number}"), space) for number in range(count)]
