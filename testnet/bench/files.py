"""A large file goes from one `overlay-peer` process to another by way of a server, through the commands."""

import filecmp
import json
import random
import sqlite3
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import trio

from overlay.store.home import DATABASE
from overlay.wire.limits import MAX_ATTACHMENT, MIB
from recsys.errors import UserError
from testnet.chaos.fleet import Member, open_fleet

_PROGRAM = [sys.executable, "-c", "import overlay.cli; overlay.cli.main()"]
_SAMPLE_SECONDS = 0.02
_PATIENCE = 600


@dataclass
class Choir:
    """A circle of two, its server, and a file of random bytes."""

    server: Member
    sender: Member
    reader: Member
    file: Path

    async def send(self) -> None:
        await _command(self.sender, "post", "--circle", "Choir", "--file", str(self.file))

    async def fetch(self) -> None:
        listed, out = await until(lambda: self.listed(self.reader)), self.file.with_name("fetched")
        await _command(self.reader, "file", listed["post"], str(out))
        if not filecmp.cmp(self.file, out, shallow=False):
            raise UserError("The file that was fetched is not the one that was sent.")

    async def listed(self, member: Member) -> Any:
        """What a peer says of the file, or None before it has the post."""
        return next(iter((await member.get("/files"))["files"]), None)


@asynccontextmanager
async def open_choir(size: int) -> AsyncIterator[Choir]:
    async with open_fleet() as fleet:
        server, sender, reader = fleet.add("server", server=True), fleet.add("sender"), fleet.add("reader")
        await server.start("--bootstrap")
        for member in (sender, reader):
            await member.start("--bootstrap", server.address)
        await _command(sender, "circle", "create", "Choir")
        await _command(reader, "accept", (await _command(sender, "circle", "invite", "Choir"))["invite"])
        await fleet.settle("outbox")
        with (file := server.home.with_name("recording.wav")).open("wb") as out:
            for start in range(0, size, MIB):
                out.write(random.Random(start).randbytes(min(MIB, size - start)))
        yield Choir(server, sender, reader, file)


async def costs_and_kills() -> dict[str, float | dict[str, float]]:
    return await file_costs() | await file_kills()


async def file_costs(size: int = MAX_ATTACHMENT) -> dict[str, float | dict[str, float]]:
    """The CPU time of both peers for each way, and by how much each peer's resident memory rose at most."""
    async with open_choir(size) as choir, _memory_watch(choir) as rises:
        sending = await _cpu_seconds(choir.send, choir.sender, choir.server)
        if (await choir.listed(choir.sender))["state"] != "sent":
            raise UserError("The file did not reach the server. Run it on a quieter machine.")
        await choir.sender.kill()
        fetching = await _cpu_seconds(choir.fetch, choir.reader, choir.server)
    return {"file_send_seconds": sending, "file_fetch_seconds": fetching, "file_memory_rise_mb": rises}


async def file_kills(size: int = MAX_ATTACHMENT) -> dict[str, float | dict[str, float]]:
    """The sender and the server are killed halfway through the sending, and the reader through the fetching.

    Gives the share of the file that each side had done by then, and the share that it moved afterwards.
    """

    async def halfway(member: Member, field: str, done: Callable[[float], float]) -> float:
        async def look() -> float:
            share = done(listed[field] / size) if (listed := await choir.listed(member)) else 0
            return share if share >= 0.5 else 0

        return float(await until(look))

    async def is_sent() -> bool:
        return bool((await choir.listed(choir.sender))["state"] == "sent")

    async def fetch_in_vain() -> None:
        with suppress(UserError):
            await choir.fetch()

    async with open_choir(size) as choir, _memory_watch(choir) as rises:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(choir.send)
            sent = await halfway(choir.sender, "unsent", lambda share: 1 - share)
            await choir.server.kill()
            await choir.sender.kill()
        with closing(sqlite3.connect(choir.sender.home / DATABASE)) as db:
            [(earlier,)] = db.execute("SELECT total(bytes) FROM sent WHERE kind = 'PutFile'")
        await choir.server.start()
        await choir.sender.start()
        await until(is_sent)
        puts = sum(each["bytes"] for each in await choir.sender.get("/sent") if each["kind"] == "PutFile")
        await choir.sender.kill()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fetch_in_vain)
            fetched = await halfway(choir.reader, "held", lambda share: share)
            await choir.reader.kill()
        if any(choir.file.parent.glob("*fetched*")):
            raise UserError("A fetch that was to break off left a file behind.")
        await choir.reader.start()
        lacking = 1 - (await choir.listed(choir.reader))["held"] / size
        await choir.fetch()
    return {
        "file_share_before_kill": {"sent": sent, "fetched": fetched},
        "file_share_after_kill": {"sent": (puts - earlier) / size, "fetched": lacking},
        "file_memory_rise_with_kills_mb": rises,
    }


async def _cpu_seconds(work: Callable[[], Awaitable[None]], *members: Member) -> float:
    def used() -> float:
        return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in members if each.process)

    before = used()
    await work()
    return used() - before


@asynccontextmanager
async def _memory_watch(choir: Choir) -> AsyncIterator[dict[str, float]]:
    """The most by which each peer's resident memory exceeds what it is now, in MiB, also after a restart."""
    members = choir.server, choir.sender, choir.reader

    def resident(member: Member) -> int:
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(member.process.pid).memory_info().rss if member.process else 0
        return 0

    async def sample() -> None:
        while True:
            for each in members:
                rises[each.name] = max(rises[each.name], (resident(each) - before[each.name]) / MIB)
            await trio.sleep(_SAMPLE_SECONDS)

    before = {each.name: resident(each) for each in members}
    rises = dict.fromkeys(before, 0.0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(sample)
        yield rises
        nursery.cancel_scope.cancel()


async def until(look: Callable[[], Awaitable[Any]]) -> Any:
    with trio.move_on_after(_PATIENCE):
        while not (found := await look()):
            await trio.sleep(0.05)
        return found
    raise UserError("The file got no further. Run it on a quieter machine.")


async def _command(member: Member, *arguments: str) -> Any:
    command = [*_PROGRAM, "--json", "--home", str(member.home), *arguments]
    done = await trio.run_process(command, capture_stdout=True, capture_stderr=True, check=False)
    if done.returncode:
        raise UserError(done.stderr.decode(errors="replace").strip())
    return json.loads(done.stdout)
