"""A database that is lost, or has a damaged page."""

import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from overlay import open_peer
from overlay.history.files import Kept
from overlay.social.images import prepare_picture
from overlay.store.backup import Cost
from overlay.store.damage import table_names
from overlay.store.database import Database
from overlay.store.home import DATABASE, KEY
from overlay.upkeep.backups import back_up, restore
from overlay.upkeep.disk import examine_home
from overlay.upkeep.exporting import export
from overlay.wire.schema.core_pb2 import Answer, Entry
from recsys.errors import UserError
from tests.kit.world import texts
from tests.upkeep.accidents import damage, pages_holding, root_pages, start

WORDS, CHEAP = "a passphrase", Cost(1, 1)


def lose(path, how):
    path.unlink()
    if how == "empty":
        path.touch()
    elif how == "no tables":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA journal_mode=WAL")
    elif how == "no rows":
        Database(path).close()


def dump(home, *without):
    with closing(sqlite3.connect(home / DATABASE)) as db:
        tables = [table for table in (*table_names(db), "sqlite_sequence") if table not in without]
        rows = {table: sorted(map(repr, db.execute(f"SELECT * FROM {table}"))) for table in tables}
        return rows, set(db.execute("SELECT name, sql FROM sqlite_master"))


@pytest.mark.parametrize("how", ["missing", "empty", "no tables", "no rows"])
def test_a_key_without_its_database_is_refused_until_it_is_restored(tmp_path, command, how):
    home, file = tmp_path / "home", tmp_path / "file"
    who, post = start(home, lambda peer: (peer.peer_id, peer.posts.publish("kept")))
    back_up(home, file, WORDS, cost=CHEAP)
    good = file.read_bytes()
    lose(home / DATABASE, how)
    for attempt in (
        lambda: start(home),
        lambda: start(home),
        lambda: back_up(home, file, WORDS, overwrite=True, cost=CHEAP),
        lambda: export(home, tmp_path / "out"),
    ):
        with pytest.raises(UserError, match=r"missing or empty.*overlay-peer restore"):
            attempt()
    assert file.read_bytes() == good
    files = json.loads(command(home, "doctor").stdout)["checks"][2]
    assert files["state"] == "failed" and "empty" in files["found"] and "restore" in files["fix"]
    restore(file, home, WORDS)
    assert start(home, lambda peer: (peer.peer_id, bool(peer.archive.get(post)))) == (who, True)


def test_a_restore_never_replaces_another_peers_key(tmp_path):
    home, other = tmp_path / "home", tmp_path / "other"
    start(home), start(other)
    back_up(other, tmp_path / "file", WORDS, cost=CHEAP)
    lose(home / DATABASE, "empty")
    key = (home / KEY).read_bytes()
    with pytest.raises(UserError, match="key of another peer"):
        restore(tmp_path / "file", home, WORDS)
    assert (home / KEY).read_bytes() == key and (home / DATABASE).read_bytes() == b""


def test_what_an_earlier_release_left_of_a_killed_restore_is_no_new_home(tmp_path):
    (tmp_path / "restoring.sqlite").write_bytes(b"SQLite format 3\0")
    with pytest.raises(UserError, match="did not finish"):
        start(tmp_path)


async def stocked(world):
    """Alice, stopped, with something in every cache. Bob still runs."""
    alice, bob = await world.star("alice", "bob")
    Image.new("RGB", (40, 30), "red").save(photo := io.BytesIO(), "PNG")
    post = alice.posts.publish("mine", pictures=[prepare_picture(photo.getvalue(), "red")])
    for number in range(40):
        bob.posts.publish(f"bob's post {number} " + "and so on " * 30)
    await world.settle()
    bob.reactions.add(post, "comment", "a long comment " * 200)
    assert len(await texts(alice)) == 40
    with alice.context.db.transaction():
        for number in range(30):
            row = f"picture {number}", b"a cached picture" * 200
            alice.context.db.write("INSERT INTO files VALUES (?, 1, 0, 0, 3200, ?)", *row)
    await world.settle()
    await world.stop(alice)
    return alice.home


async def check_carries_on(world, home, table, page, byte):
    name = f"page {page} {byte.hex()}"
    copy, file = shutil.copytree(home, world.folder / name), world.folder / f"{name}.backup"
    damage(copy, page, byte)
    assert examine_home(copy)[1].state == "warning"
    done = export(copy, out := world.folder / f"{name} export")
    assert done.damaged and done.damaged in (out / "README.txt").read_text()
    assert (done.rows["posts"], done.rows["reactions_received"]) == (1, 1) and any(
        (out / "pictures").iterdir()
    )
    assert back_up(copy, file, WORDS, cost=CHEAP).damaged == done.damaged
    assert restore(file, world.folder / f"{name} restored", WORDS).friends == 1
    alice = await world.start(name)
    assert examine_home(copy)[1].state == "ok"
    assert alice.context.db.value("SELECT count(*) FROM files") == (1 if table == "files" else 31)
    assert len(await texts(alice)) == 40 == len(alice.reading.find("bob's", limit=100))
    await world.stop(alice)


@pytest.mark.parametrize("table", ["answers", "heard_tallies", "asked", "notifications", "files"])
async def test_a_damaged_page_of_a_cache_stops_nothing(world, table):
    home = await stocked(world)
    pages = root_pages(home, table)
    if table == "files":  # its root leads to our own pictures too
        pages = [*pages[1:], pages_holding(home, b"a cached picture")[-1]]
    for page in pages:
        await check_carries_on(world, home, table, page, b"\xff")


async def test_nor_does_any_page_of_a_long_answer(world):
    """SQLite's own check passes the last of them, once it is zeros."""
    home = await stocked(world)
    answer = Answer(entries=[Entry(post=b"in a long answer", score=1)] * 700).SerializeToString()
    with closing(Database(home / DATABASE)) as db:
        assert db.write("UPDATE answers SET answer = ?", answer)
    pages = pages_holding(home, b"in a long answer")
    assert len(pages) > 3
    for page in pages:
        await check_carries_on(world, home, "answers", page, b"\0")


async def test_a_repair_changes_nothing_but_the_damaged_cache(world):
    from overlay.store.opening import open_home, repair_caches

    home = await stocked(world)
    before = dump(home, "notifications")
    damage(home, root_pages(home, "notifications")[0])
    with open_home(home) as (_, db):
        assert repair_caches(db) == ["notifications"] and repair_caches(db) == []
        assert db.value("PRAGMA integrity_check") == "ok" and db.value("PRAGMA journal_mode") == "wal"
    assert dump(home, "notifications") == before


@pytest.mark.parametrize("table", ["settings", "posts", "files", "records", "words_data"])
async def test_damage_to_more_than_a_cache_gets_one_line_and_nothing_is_dropped(world, table):
    home = await stocked(world)
    for each in (table, "answers"):
        damage(home, root_pages(home, each)[0])
    before = (home / DATABASE).read_bytes()
    assert examine_home(home)[1].state == "failed"
    for attempt in (
        lambda: back_up(home, world.folder / "file", WORDS, cost=CHEAP),
        lambda: export(home, world.folder / "out"),
    ):
        with pytest.raises(UserError, match="malformed"):
            attempt()
    assert (home / DATABASE).read_bytes() == before
    with pytest.raises(UserError, match=r"is damaged.*restore a backup"):
        async with open_peer(home, transport=world.network.transport()) as alice:
            alice.posts.delete(alice.reading.find("mine")[0].id)  # this needs each of those tables


async def test_a_backup_has_our_pictures_and_not_the_cached_ones(world):
    back_up(await stocked(world), world.folder / "file", WORDS, cost=CHEAP)
    restore(world.folder / "file", new := world.folder / "new", WORDS)
    assert pages_holding(new, b"a cached picture") == []
    with closing(Database(new / DATABASE)) as db:
        assert db.column("SELECT kept FROM files") == [Kept.OWN]


async def test_a_servers_backup_has_what_it_hosts(world):
    server = await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    await world.stop(bob)
    Image.new("RGB", (40, 30), "red").save(photo := io.BytesIO(), "PNG")
    post = alice.posts.publish("mine", pictures=[image := prepare_picture(photo.getvalue(), "red")])
    await world.settle(5)
    await world.stop(alice, server)
    back_up(server.home, world.folder / "file", WORDS, cost=CHEAP)
    shutil.rmtree(server.home)
    restore(world.folder / "file", server.home, WORDS)
    await world.start("server", server=True)
    bob = await world.start("bob")
    [picture] = (await bob.reading.thread(post)).pictures
    assert await bob.reading.picture(post, picture.id) == image.data


@pytest.mark.parametrize("garbling", ["body = zeroblob(99)", "audience = CAST(x'ff' AS TEXT)"])
def test_a_garbled_post_of_our_own_gets_one_line_from_export(tmp_path, garbling):
    start(tmp_path / "home", lambda peer: peer.posts.publish("mine"))
    with closing(Database(tmp_path / "home" / DATABASE)) as db:
        db.write(f"UPDATE posts SET {garbling}")
    with pytest.raises(UserError, match="is damaged"):
        export(tmp_path / "home", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
