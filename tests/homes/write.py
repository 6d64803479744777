"""`python -m tests.homes.write` keeps homes of the present format as a fixture. Run it once per format."""

import io
import json
import shutil
import tempfile
from pathlib import Path

import PIL.Image
import trio
from trio.testing import MockClock

from overlay.social.images import prepare_picture
from overlay.store.database import FORMAT
from overlay.upkeep.backups import back_up
from tests.homes.contents import contents
from tests.kit.world import World
from tests.pools.community import catalogue

PASSPHRASE = "a passphrase for the fixture"


async def _live(world):
    server = await world.start("server", server=True)
    alice, bob, carol, dave = await world.star("alice", "bob", "carol", "dave")
    alice.circles.create("choir")
    await bob.friends.accept(alice.circles.invite("choir"))
    pool = await alice.pools.create("films", catalogue())
    pool.rate("0003", 4.5)
    (await bob.pools.join(pool.invite())).rate("0005", 2)
    PIL.Image.new("RGB", (40, 30), "teal").save(file := io.BytesIO(), "PNG")
    post = alice.posts.publish("שלום 🌍\nwith a picture", pictures=[prepare_picture(file.getvalue(), "teal")])
    public = alice.posts.publish("for everyone", public=True)
    alice.posts.publish("rehearsal", circle="choir", pinned_until=world.now() + 30 * 86400)
    deleted, bobs = alice.posts.publish("deleted"), bob.posts.publish("from bob")
    await world.settle(30)
    await bob.timeline.fetch()
    bob.reactions.add(post, "comment", "a private comment")
    bob.reactions.add(public, "share")
    carol.replies.add(post, "an open reply")
    alice.posts.delete(deleted)
    alice.posts.edit(public, "for everyone, edited")
    alice.circles.promote("choir", "bob")
    alice.people.mute("carol")
    alice.friends.block("dave")
    bob.profile.update(counted=False)
    await world.settle(3600)
    expected = {"bob": await contents(bob)}
    await world.stop(bob, carol, dave)
    alice.reactions.add(bobs, "comment", "still in the mail")
    await world.settle(5)
    expected |= {"alice": await contents(alice), "time": world.now(), "mailed_to": bobs}
    expected["invite"] = alice.friends.invite()
    await world.stop(alice, server)
    return expected


async def _write(folder):
    async with trio.open_nursery() as nursery:
        expected = await _live(World(folder, nursery))
    for name in ("carol", "dave"):
        shutil.rmtree(folder / name)
    back_up(folder / "alice", folder / "alice.backup", PASSPHRASE)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1), encoding="utf-8")
    shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        trio.run(_write, Path(folder), clock=MockClock(autojump_threshold=0.01))
