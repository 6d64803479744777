"""Writes `format-1-club.zip`: a club in the middle of things, as release 0.1.0 leaves it.

Run this file with that release first on `PYTHONPATH`, from a folder outside this repository.
"""

import io
import json
import shutil
import tempfile
from pathlib import Path

import PIL.Image
import trio
from trio.testing import MockClock

from overlay.social.images import prepare_picture
from overlay.store.backup import Cost
from overlay.store.database import FORMAT
from overlay.upkeep.backups import back_up
from tests.kit.world import World

PASSPHRASE = "a passphrase for the fixture"


def _picture(colour):
    PIL.Image.new("RGB", (40, 30), colour).save(file := io.BytesIO(), "PNG")
    return [prepare_picture(file.getvalue(), colour)]


async def _live(world):
    server = await world.start("server", server=True)
    alice, bob, carol, mallory, olga = await world.star("alice", "bob", "carol", "mallory", "olga")
    dave, erin, frank, petra = [await world.start(name) for name in ("dave", "erin", "frank", "petra")]
    await world.befriend(bob, carol)
    for circle, members in (("Choir", (bob, carol, dave, erin)), ("Hikers", (bob, dave))):
        alice.circles.create(circle)
        for member in members:
            await member.friends.accept(alice.circles.invite(circle))
    ids = {"invite": alice.circles.invite("Choir")}
    ids["oldest"] = alice.posts.publish("the oldest")
    ids["regret"] = alice.posts.publish("a regrettable remark")
    ids["rehearsal"] = alice.posts.publish("rehearsal", circle="Choir", pinned_until=world.now() + 86400 * 30)
    ids["score"] = bob.posts.publish("the score", circle="Choir", pictures=_picture("teal"))
    ids["view"] = carol.posts.publish("the view", pictures=_picture("red"))
    ids["news"], ids["stale news"] = (petra.posts.publish(each, public=True) for each in ("news", "stale"))
    await world.settle(30)
    for peer in (alice, bob):
        await peer.timeline.fetch()
    await alice.reading.follow(petra.peer_id)
    await alice.reading.picture(ids["score"], (await alice.reading.thread(ids["score"])).pictures[0].id)
    for post in ("news", "stale news"):
        alice.reactions.add(ids[post], "share")
    bob.replies.add(ids["oldest"], "under the oldest")
    ids["rude"] = carol.replies.add(ids["rehearsal"], "a rude reply")
    ids["hasty"] = bob.replies.add(ids["rehearsal"], "a hasty reply")
    alice.replies.add(ids["score"], "thank you")
    alice.replies.add(ids["view"], "lovely")
    alice.people.mute("carol")
    await world.settle(30)
    back_up(alice.home, world.folder / "alice.backup", PASSPHRASE, cost=Cost(1, 1))

    await world.stop(dave)
    alice.circles.remove("Choir", "dave", keep_invite=True)
    alice.circles.close("Hikers")
    alice.friends.block("mallory")
    alice.friends.unfriend("olga")
    alice.people.mute("carol", False)
    alice.reactions.remove(ids["stale news"])
    alice.posts.delete(ids["regret"])
    for number in range(300):
        alice.posts.publish(f"note {number}")
    ids["last"] = alice.posts.publish("the last", circle="Choir")
    await world.settle(3600)
    bob.reactions.add(ids["last"])
    await world.settle(5)
    ids["friend invite"] = bob.friends.invite()

    # From here on, what is written stays in a mailbox or an outbox.
    await world.stop(alice, bob, mallory, olga, petra)
    await frank.friends.accept(ids["invite"])
    await frank.friends.accept(ids["friend invite"])
    carol.reactions.add(ids["last"], "comment", "in the mail")
    await world.settle(30)
    await world.stop(server, carol, frank)
    erin.circles.leave("Choir")
    await world.stop(erin)
    alice = await world.start("alice")
    alice.replies.remove(ids["rude"])
    await world.stop(alice)
    bob = await world.start("bob")
    bob.replies.remove(ids["hasty"])
    bob.replies.add(ids["last"], "never sent")
    bob.reactions.add(ids["last"], "comment", "in the outbox")
    bob.friends.unfriend("carol")
    await world.stop(bob)
    return ids | {"time": world.now()}


async def _write(folder):
    async with trio.open_nursery() as nursery:
        ids = await _live(World(folder, nursery))
    (folder / "ids.json").write_text(json.dumps(ids, indent=1), encoding="utf-8")
    shutil.make_archive(str(Path(__file__).with_name("format-1-club")), "zip", folder)


if __name__ == "__main__":
    assert FORMAT == 1
    with tempfile.TemporaryDirectory() as folder:
        trio.run(_write, Path(folder), clock=MockClock(autojump_threshold=0.01))
