"""Two runs from the same homes, which differ only in a private reaction, look the same on every link."""

import random
import shutil
from collections import Counter

import pytest
import trio
from trio.testing import MockClock

from overlay.devices import keys
from overlay.social.images import Image, prepare_picture
from overlay.wire.identity import Identity
from testnet.audit.wiretap import Wiretap
from tests.kit.world import World
from tests.web.samples import photo

READERS = "alice", "bob", "carol", "dave"


def in_virtual_time(work, folder, start=0, cover=True):
    async def main():
        async with trio.open_nursery() as nursery:
            world = World(folder, nursery)
            world.cover = cover
            await trio.sleep(start)
            result = await work(world)
            nursery.cancel_scope.cancel()
        return result

    return trio.run(main, clock=MockClock(autojump_threshold=0))


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Bob and three friends, who have each posted twice, with pictures. Bob has liked one of Carol's.

    He and Alice each have a phone too.
    """

    async def build(world):
        picture = prepare_picture(photo())
        server = await world.start("server", server=True)
        peers = await world.club(*READERS)
        for turn in range(2):
            for peer in peers[:1] + peers[2:]:
                image = Image(picture.data, picture.width, picture.height, "")
                peer.posts.publish(f"{peer.profile.name} {turn}", circle="Choir", pictures=[image])
                await world.settle(5)
        peers[1].reactions.add(post_of(peers[1], "carol 0"))
        phones = [await world.link(peer, f"{peer.profile.name}'s phone") for peer in peers[:2]]
        await world.settle(400)
        await world.stop(*peers, *phones, server)

    in_virtual_time(build, folder := tmp_path_factory.mktemp("homes"))
    return folder


def post_of(peer, text):
    return next(post.id for post in peer.archive.newest() if post.text == text)


async def read(peer):
    for item in (await peer.timeline.fetch(limit=2))[:2]:
        for picture in item.pictures:
            assert await peer.reading.held_picture(item.id, picture.id)


async def leave(world, peer):
    await peer.finish_sending()
    await world.stop(peer)


def story(deed):
    """Alice is online throughout, Carol comes later, and Dave is restored from a backup."""

    async def play(world):
        tap, plain = Wiretap(), world.network.transport
        world.network.transport = lambda server=False: tap.on(plain(server))

        async def start(name, /, **options):
            peer = await world.start(name, noise=lambda post, step: 0, **options)
            names[peer.context.device] = name
            await world.settle(7)
            return peer

        await start("server", server=True)
        backup = shutil.copytree(world.folder / "dave", world.folder / "backup")
        alice, dave, bob = await start("alice"), await start("dave"), await start("bob")
        await read(bob)
        await world.settle(20)
        deed(bob)
        for pause in (3, 70, 100):
            await world.settle(pause)
            await read(bob)
        carol = await start("carol")
        await world.settle(70)
        await leave(world, dave)
        world.restore(backup, "dave")
        dave = await start("dave")
        await world.settle(60)
        await leave(world, bob)
        await leave(world, carol)
        alice.notifications.mark_read(10**6)
        await world.settle(3600)
        for person in ("bob", "alice"):
            phone = await start(f"{person}'s phone", name=None)
            await read(phone)
            await world.settle(30)
            await leave(world, phone)
        bob = await start("bob")
        await read(bob)
        await world.settle(900)
        for author in (alice, dave):
            got[author.profile.name] = [
                each.kind
                for post in author.archive.newest(author=author.peer_id)
                for each in author.ratings.of(post.id)
            ]
        return Counter(
            (round(at, 6), names.get(a, a), names.get(b, b), *rest) for at, a, b, *rest in tap.seen
        ), got

    got, names = {}, {}
    return play


def run(homes, folder, deed, monkeypatch, cover=True):
    shutil.copytree(homes, folder)
    # Which of two tasks goes first can decide a size, such as whether a sync finds that it has news.
    monkeypatch.setattr(trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING", True)
    monkeypatch.setattr(trio._core._run._r, "shuffle", lambda batch: None)
    # A restored home takes a new key, and devices are tried in the order of their keys.
    monkeypatch.setattr(keys, "Identity", lambda seed=bytes(32): Identity(seed))
    random.seed(0)
    return in_virtual_time(story(deed), folder, start=1000, cover=cover)


def like_all(bob):
    for post in list(bob.archive.newest()):
        bob.reactions.add(post.id)


def comment(bob):
    for author in ("alice", "carol", "dave"):
        bob.reactions.add(post_of(bob, f"{author} 1"), "comment", "long " * 150)


def take_back(bob):
    bob.reactions.remove(post_of(bob, "carol 0"))


@pytest.fixture(scope="module")
def plain(homes, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        return run(homes, tmp_path_factory.mktemp("plain") / "run", lambda bob: None, patch)[0]


@pytest.mark.parametrize(
    ("deed", "arrived"), [(like_all, ["like"] * 2), (comment, ["comment"]), (take_back, [])]
)
def test_every_recipient_size_and_time_is_the_same(homes, plain, tmp_path, monkeypatch, deed, arrived):
    seen, got = run(homes, tmp_path / "run", deed, monkeypatch)
    assert got == {"alice": arrived, "dave": arrived}
    assert plain.total() > 1000
    assert (sorted(seen - plain), sorted(plain - seen)) == ([], [])


def test_without_cover_they_are_not(homes, tmp_path, monkeypatch):
    plain, _ = run(homes, tmp_path / "plain", lambda bob: None, monkeypatch, cover=False)
    seen, _ = run(homes, tmp_path / "liking", like_all, monkeypatch, cover=False)
    assert seen != plain
