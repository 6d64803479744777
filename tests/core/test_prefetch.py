import io

from PIL import Image

from overlay.social import prefetch
from overlay.social.images import prepare_picture


async def test_a_long_visit_fetches_every_new_picture_and_remembers_only_the_newest(world, monkeypatch):
    monkeypatch.setattr(prefetch, "PICTURES", 2)
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob", cover=True)
    await bob.timeline.refresh()
    for shade in range(5):
        Image.new("L", (8, 8), 50 * shade).save(file := io.BytesIO(), "PNG")
        post = alice.posts.publish("Look", pictures=[prepare_picture(file.getvalue())])
        await world.settle(5)
        assert await bob.reading.held_picture(post, bob.archive.find(post).post.pictures[0].id)
    assert len(bob.reading._pictures._tries) == 2
