"""The commands, through the HTTP API of running peers."""

import json
from functools import partial

import pytest
import trio
from click.testing import CliRunner

from overlay import open_peer
from overlay.cli.program import program
from overlay.web.server import serve
from recsys.errors import UserError
from testnet.drivers.memory import MemoryNetwork
from tests.discover.topics import WordModel


async def command(peer, *arguments):
    invoke = partial(
        CliRunner().invoke, program, ["--home", str(peer.home), *arguments], catch_exceptions=False
    )
    output = (await trio.to_thread.run_sync(invoke)).stdout
    return json.loads(output) if "--json" in arguments else output


async def test_on_search_similar_people_and_off(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr("overlay.discover.embedding.download", lambda progress: tmp_path / "downloaded")
    monkeypatch.setattr(
        "overlay.discover.embedding.Model", lambda folder: loaded.append(folder) or WordModel()
    )
    network = MemoryNetwork()
    async with (
        open_peer(tmp_path / "a", name="alice", server=True, transport=network.transport(True)) as alice,
        open_peer(tmp_path / "b", bootstrap=alice.addrs, transport=network.transport()) as bob,
        serve(bob),
    ):
        await alice.discover.turn_on(WordModel())
        rye, white = [alice.posts.publish(text, public=True) for text in ("rye bread\x1b[2J", "white bread")]
        await alice.discover.placing.list_new()
        with pytest.raises(UserError, match="Discover is off"):
            await command(bob, "search", "bread")

        assert (await command(bob, "--json", "discover", "on"))["discover"] is True
        [found] = await command(bob, "--json", "search", "rye", "--limit", "1")
        assert (found["id"], found["author"], found["text"]) == (rye, alice.peer_id, "rye bread\x1b[2J")
        assert found["score"] > 0.5
        printed = await command(bob, "search", "white", "bread")
        assert printed.startswith(white[:8])
        assert f"Match 1.00 · author {alice.peer_id}" in printed
        assert "\x1b" not in printed
        assert [post["id"] for post in await command(bob, "similar", rye[:8], "--json")] == [white]
        assert (await command(bob, "discover", "people")).startswith(f"{alice.peer_id}  alice #")
        assert "Hosts known: 1" in await command(bob, "discover")
        assert (await command(bob, "discover", "status", "--json"))["hosts"] == 1

        assert (await command(bob, "discover", "off", "--json"))["discover"] is False
        await command(bob, "discover", "on", "--model", str(tmp_path))
        assert loaded == [tmp_path / "downloaded", tmp_path.resolve()]
