"""SIGKILL at every step of making, restoring, backing up, exporting and repairing a home."""

import io
import os
import shutil
import sys
from functools import partial
from itertools import count

import click
import pytest

from overlay.store.backup import Cost
from overlay.store.home import DATABASE
from overlay.upkeep.backups import back_up, restore
from overlay.upkeep.disk import examine_home
from overlay.upkeep.exporting import export, export_zip
from overlay.upkeep.snapshot import snapshot
from recsys.errors import UserError
from tests.upkeep.accidents import damage, killed_at, root_pages, start

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

WORDS = "a passphrase"
save = partial(back_up, passphrase=WORDS, overwrite=True, cost=Cost(1, 1))


def holders(home, text):
    return [path.name for path in home.rglob("*") if path.is_file() and text in path.read_bytes()]


def test_a_home_whose_creation_was_killed_starts_and_stays_one_peer(tmp_path):
    for step in count():
        home = tmp_path / str(step)
        if not killed_at(step, home, partial(start, home)):
            break
        assert start(home) == start(home)
    assert step > 5


@pytest.mark.parametrize("lost", ["home", "database"])
def test_a_killed_restore_never_becomes_someone_new_and_can_be_run_again(tmp_path, lost):
    old, file = tmp_path / "old", tmp_path / "file"
    post = start(old, lambda peer: peer.posts.publish("kept"))
    who = start(old)
    save(old, file)

    def ask():
        sys.audit("asking")
        return WORDS

    def seen(peer):
        return peer.peer_id, bool(peer.archive.get(post))

    for step in count():
        home = tmp_path / str(step)
        if lost == "database":
            shutil.copytree(old, home, ignore=shutil.ignore_patterns(DATABASE + "*"))
        if not killed_at(step, home, partial(restore, file, home, ask), after="asking"):
            break
        try:
            assert start(home, seen) == (who, True)
        except UserError as error:
            assert "overlay-peer restore" in str(error)
            assert "overlay-peer restore" in examine_home(home)[1].fix
            with pytest.raises(UserError, match="wrong"):
                restore(file, home, "a slip of the hand")
            with pytest.raises(UserError, match="overlay-peer restore"):
                start(home)
            restore(file, home, WORDS)
            assert start(home, seen) == (who, True)
    assert step > 5


def test_a_restore_that_gets_no_passphrase_leaves_no_home(tmp_path):
    old, file, home = tmp_path / "old", tmp_path / "file", tmp_path / "home"
    start(old)
    save(old, file)

    def cancel():
        raise click.Abort

    with pytest.raises(click.Abort):
        restore(file, home, cancel)
    with pytest.raises(UserError, match="not bytes"):
        restore(file, home, WORDS.encode())
    assert not home.exists()


@pytest.mark.parametrize("job", ["backup", "export", "zip"])
def test_a_killed_copy_does_not_keep_a_post_that_is_deleted_later(tmp_path, job):
    home, out = tmp_path / "home", tmp_path / "out"
    out.mkdir()
    work = {
        "backup": partial(save, home, out / "file"),
        "export": partial(export, home, out),
        "zip": partial(export_zip, home, io.BytesIO()),
    }[job]
    copies = 0
    for step in count(0, 1 if job == "backup" else 7):
        post = start(home, lambda peer: peer.posts.publish("regretted"))
        if not killed_at(step, home, work):
            break
        copies += len(holders(home, b"regretted")) > 1
        start(home, lambda peer, post=post: peer.posts.delete(post))
        assert holders(home, b"regretted") == []
        if job == "export":
            assert not list(out.glob(".*"))  # plain text is never left hidden
            if any(path.name != "unfinished-export" for path in out.iterdir()):
                shutil.rmtree(out)
    assert copies and not [*out.glob(".*"), *out.glob("unfinished*")]


@pytest.mark.parametrize("prompt", ["a deletion", "a minute"])
async def test_a_running_peer_removes_an_abandoned_copy_and_spares_one_in_use(world, prompt):
    alice = await world.start("alice")
    posts, copy = [alice.posts.publish(text) for text in "ab"], alice.home / "snapshot.sqlite"

    async def nudge():
        alice.posts.delete(posts.pop()) if prompt == "a deletion" else await world.settle(61)

    with snapshot(alice.home):
        await nudge()
        abandoned = copy.read_bytes()
    copy.write_bytes(abandoned)
    await nudge()
    assert not copy.exists()


def test_a_killed_repair_loses_nothing(tmp_path):
    post = start(tmp_path / "old", lambda peer: peer.posts.publish("kept"))
    damage(tmp_path / "old", root_pages(tmp_path / "old", "answers")[0])
    for step in count():
        home = shutil.copytree(tmp_path / "old", tmp_path / str(step))
        if not killed_at(step, home, partial(start, home)):
            break
        assert start(home, lambda peer: peer.archive.get(post))
        assert examine_home(home)[1].state == "ok" and holders(home, b"kept") == [DATABASE]
    assert step > 5
