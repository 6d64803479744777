"""Bringing what was set aside to its person. Holders leave it at a server, where that person asks for it."""

from collections import defaultdict
from contextlib import suppress

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.aside import Aside
from overlay.history.holders import Holders
from overlay.history.meetings import Meetings
from overlay.history.store import Held, Store
from overlay.history.syncing import POLL_SECONDS
from overlay.wire import limits
from overlay.wire.errors import Refused, Unreachable, Violation, Withheld
from overlay.wire.schema.devices_pb2 import AskAside, SetAside
from overlay.wire.schema.history_pb2 import Exchange, Exchanged
from overlay.wire.spaces import Parsed

_SOON_SECONDS = 3  # so that the cut reaches the server first, and a long cut reaches us whole
_PAGES = 64  # from one server at a time, so that none can keep us asking for ever


class Returning:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        store: Store,
        aside: Aside,
        holders: Holders,
        meetings: Meetings,
    ) -> None:
        self._context, self._me, self._delivery = context, context.me, delivery
        self._store, self._aside, self._holders, self._meetings = store, aside, holders, meetings
        self._turn, self._due = trio.Lock(), False
        self._fetched: dict[str, int] = {}  # where to go on asking at each server
        # For each server that had records in a space that we lack, how many spaces we held then.
        self._lacked_space: dict[str, int] = {}
        delivery.handle(AskAside, self._answer)
        aside.added.listen(self._soon)

    def start(self) -> None:
        self._context.every(POLL_SECONDS, self.run, first=_SOON_SECONDS)
        self._context.every(limits.DAY, self._aside.tidy, first=60)

    async def run(self) -> None:
        async with self._turn, trio.open_nursery() as nursery:
            for held, person in self._aside.unpassed():
                nursery.start_soon(self._pass_on, held, person)
            rosters = self._delivery.rosters
            if rosters.own.endings and not (rosters.revoked or self._delivery.restored):
                for server in self._meetings.servers:
                    nursery.start_soon(self._fetch, server)

    def _soon(self, person: str) -> None:
        async def wait_and_run() -> None:
            await trio.sleep(_SOON_SECONDS)
            self._due = False
            await self.run()

        if not self._due:
            self._due = True
            self._context.spawn(wait_and_run)

    def _answer(self, peer: str, ask: AskAside) -> SetAside:
        records, last = self._aside.page(peer, min(ask.after, limits.MAX_VERSION))
        return SetAside(records=records, last=last)

    async def _pass_on(self, held: Held, person: str) -> None:
        hosts = self._holders.hosts(held)
        if not hosts and person != self._me and self._me in self._store.roster(held).ended_by:
            return  # no holder takes these from a former member
        if hosts or not held.readable:
            # Its person asks here. We would otherwise hand it back and forth with the other servers.
            holders = {} if self._delivery.mailbox else {person: ""}
        else:
            holders = self._holders.servers(held) or ({person: ""} if person != self._me else {})
        while (page := self._aside.unpassed_page(held, person))[0]:
            exchange = Exchange(space=held.space.name(), proof=held.pass_, aside=page[0])
            taken = [await self._give(exchange, held, holder, via) for holder, via in holders.items()]
            if holders and not any(taken):
                return
            self._aside.mark_passed(held, person, page[1])

    async def _give(self, exchange: Exchange, held: Held, holder: str, via: str) -> bool:
        """A holder can take these only once it has the cut, so we sync with it first."""
        with suppress(Unreachable, Refused, Withheld):
            if await self._meetings.meet(held, holder, via):
                reply = await self._delivery.request(holder, exchange, Exchanged, via=via)
                return bool(reply.root) and not reply.full
        return False

    async def _fetch(self, server: str) -> None:
        """Ask a server for our own records that are set aside there.

        We can take one only once we hold its space and that space's cut, so until then we ask for it again.
        """
        spaces = self._context.db.value("SELECT count(*) FROM spaces")
        if self._lacked_space.get(server, spaces) != spaces:
            del self._lacked_space[server]
            self._fetched.pop(server, None)
        after, via, complete = self._fetched.get(server, 0), self._meetings.visits[server].via, True
        with suppress(Unreachable, Refused, Withheld):
            for _ in range(0 if self._meetings.is_down(server) else _PAGES):
                reply = await self._delivery.request(server, AskAside(after=after), SetAside, via=via)
                if not after < reply.last <= limits.MAX_VERSION:
                    return
                after = reply.last
                for space, records in self._by_space(reply).items():
                    if held := self._store.find(space):
                        complete &= self._aside.take(held, records)
                    else:
                        self._lacked_space[server] = spaces
                if complete:
                    self._fetched[server] = after

    def _by_space(self, reply: SetAside) -> dict[bytes, list[bytes]]:
        by_space: defaultdict[bytes, list[bytes]] = defaultdict(list)
        for data in reply.records:
            with suppress(Violation):
                record = Parsed(data)
                if record.writer == self._me:
                    by_space[record.header.space].append(data)
        return by_space
