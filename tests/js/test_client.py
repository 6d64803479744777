"""A js-libp2p client, which knows the spec and none of our code."""

import json
import shutil
from pathlib import Path

import pytest
import trio

from overlay import open_peer
from overlay.conformance.control import LOOPBACK
from overlay.wire.cards import Card, sign_card
from overlay.wire.errors import Code
from overlay.wire.identity import Identity
from overlay.wire.invites import read_invite, write_invite

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (HERE / "node_modules").exists()),
    reason="needs Node, and 'npm install --no-package-lock' in tests/js",
)


async def node(*arguments):
    with trio.fail_after(90):
        return (await trio.run_process(["node", *arguments], cwd=HERE, capture_stdout=True)).stdout


async def test_it_gets_the_same_vectors():
    await node("vectors.js")


async def test_it_finds_a_peer_accepts_syncs_decrypts_asks_and_reacts(tmp_path):
    async with (
        open_peer(tmp_path / "server", listen=[LOOPBACK], server=True, strict=True) as server,
        open_peer(tmp_path / "alice", listen=[LOOPBACK], bootstrap=server.addrs, strict=True) as alice,
    ):
        texts = {False: "For friends: שלום 🌍\nsecond line", True: "For everyone"}
        posts = [
            {"id": alice.posts.publish(text, public=public), "text": text, "public": public}
            for public, text in texts.items()
        ]
        alice.posts.edit(posts[0]["id"], edited := posts[0]["text"] + ", edited")
        posts[0]["text"] = edited
        # A block makes Alice take a new key, so her posts for friends are under two.
        alice.friends.block(Identity().peer_id)
        posts.insert(1, {"id": alice.posts.publish("Later"), "text": "Later", "public": False})
        alice.posts.delete(alice.posts.publish("Deleted"))
        # With no address in the invite, only the DHT can say where Alice is.
        invite, _ = read_invite(alice.friends.invite())
        invite.card = sign_card(alice.context.identity, Card(version=1))

        seen = json.loads(await node("client.js", write_invite(alice.context.identity, invite)))

        assert seen["dialled"] == alice.transport.addrs
        assert seen["as_stranger"] == {"ask": Code.FORBIDDEN, "root": ""}
        assert seen["keys"] == 2
        assert seen["posts"] == posts
        assert [(friend.peer_id, friend.name) for friend in alice.friends.all()] == [(seen["peer_id"], "js")]
        for post in posts:
            assert [(each.peer_id, each.kind) for each in alice.ratings.of(post["id"])] == [
                (seen["peer_id"], "like")
            ]
