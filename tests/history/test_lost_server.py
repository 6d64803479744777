"""Members repair a server that has lost their history, or move to another."""

import shutil

import pytest

from overlay.social.images import prepare_picture
from tests.history.reading import held
from tests.web.samples import photo


@pytest.mark.parametrize("fate", ["lost", "restored"])
async def test_any_holder_repairs_a_server(world, server, fate):
    backup = world.copy_home(server, "backup")
    alice, bob, carol = await world.club("alice", "bob", "carol")
    backup = backup if fate == "lost" else world.copy_home(server, "later backup")
    await world.stop(carol)
    post = alice.posts.publish("look", circle="Choir", pictures=[prepare_picture(photo())])
    await world.settle()
    await world.stop(alice)
    [picture] = (await bob.reading.thread(post)).pictures
    image = await bob.reading.picture(post, picture.id)
    await world.stop(server, bob)
    world.restore(backup, "server")
    await world.start("server", server=True)
    bob = await world.start("bob")
    await world.settle(400)
    await world.stop(bob)
    carol = await world.start("carol")
    assert await carol.reading.picture(post, picture.id) == image


async def test_a_circle_moves_to_another_server_when_its_own_is_gone(world, server):
    alice, bob = await world.club("alice", "bob")
    await world.start("second", server=True)
    await world.settle(60)
    await world.stop(server)
    shutil.rmtree(server.home)
    await world.settle(1000)
    await world.stop(bob)
    alice.posts.publish("still here", circle="Choir")
    await world.settle(5)
    await world.stop(alice)
    assert held(await world.start("bob")) == ["still here"]
