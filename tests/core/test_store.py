import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from overlay import open_peer
from overlay.store import database
from overlay.store.database import Database
from overlay.store.home import load_identity
from recsys.errors import UserError
from tests.kit.world import texts


async def test_a_second_peer_on_one_home_is_refused(world):
    alice = await world.start("alice")
    with pytest.raises(UserError, match="already runs"):
        async with open_peer(alice.home, transport=world.network.transport()):
            pass


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
async def test_only_the_owner_can_read_a_home(world):
    alice = await world.start("alice")
    assert {path.stat().st_mode & 0o077 for path in (alice.home, *alice.home.iterdir())} == {0}


async def test_a_lost_key_is_never_replaced_by_a_new_one(world):
    await world.stop(alice := await world.start("alice"))
    (alice.home / "key").unlink()
    with pytest.raises(UserError, match="missing or damaged"):
        async with open_peer(alice.home, transport=world.network.transport()):
            pass


async def test_a_full_disk_gets_one_line_and_loses_nothing(world):
    alice, bob = await world.star("alice", "bob", cover=True)
    post = alice.posts.publish("before")
    await world.settle()
    db = alice.context.db
    db.value(f"PRAGMA max_page_count = {db.value('PRAGMA page_count')}")
    with pytest.raises(UserError, match=r"Nothing was saved.*Free some space"):
        alice.posts.publish("x" * 16_000)
    for number in range(5):
        bob.reactions.add(post, "comment", str(number) * 1000)
    await world.settle(90)
    assert bob.notes.unacknowledged() == 1 and alice.ratings.of(post) == []
    db.value("PRAGMA max_page_count = 1000000")
    alice.posts.publish("after")
    await bob.timeline.refresh()
    await world.settle(120)
    assert len(alice.ratings.of(post)) == 5 and await texts(bob) == ["after"]


def test_a_newer_or_damaged_file_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as newer:
        newer.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    for name, cause in [("newer", "Upgrade it"), ("damaged", "is damaged")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UserError, match=cause):
            Database(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_migration_runs_once_and_keeps_what_was_stored(tmp_path, monkeypatch):
    with closing(Database(tmp_path / "db")) as db:
        db.set_setting("count", 1)
    later = {database.FORMAT: ["UPDATE settings SET value = value + 1;"]}
    monkeypatch.setattr(database, "_scripts", lambda after: later[after])
    monkeypatch.setattr(database, "FORMAT", database.FORMAT + 1)
    for _ in range(2):
        with closing(Database(tmp_path / "db")) as db:
            assert db.setting("count") == 2


def test_one_failing_callback_does_not_leave_the_others_behind_the_file(tmp_path):
    ran = []
    with closing(Database(tmp_path / "db")) as db:
        with pytest.raises(ZeroDivisionError), db.transaction():
            db.after_commit(lambda: ran.append(1))
            db.after_commit(lambda: 1 / 0)
            db.after_commit(lambda: ran.append(2))
        assert ran == [1, 2]


def test_a_file_that_cannot_be_opened_gets_one_line(tmp_path):
    with pytest.raises(UserError, match="Cannot use"):
        Database(tmp_path / "missing" / "db")
    (tmp_path / "key").mkdir()
    with pytest.raises(UserError, match="Cannot read"):
        load_identity(tmp_path)


def publish_and_complete_a_step(peer):
    """It closes in a minute, as if enough friends had visited."""
    peer.posts.publish("hello")
    peer.context.db.write("UPDATE tallies SET step_end = published + 60")


async def test_a_change_that_fails_leaves_no_step_of_a_tally_open(world):
    alice = await world.start("alice")
    publish_and_complete_a_step(alice)
    world.skew["alice"] = 100
    with pytest.raises(ZeroDivisionError), alice.context.db.transaction():
        alice.tallies.close_due()
        alice.tallies.close_due()
        raise ZeroDivisionError
    alice.tallies.close_due()
    assert alice.context.db.value("SELECT step FROM tallies") == 1


def watch_durable_commits(db):
    """A list of the log's sizes before each commit that SQLite was told to sync."""
    log, sizes = db.path.with_name(db.path.name + "-wal"), []
    full = db.value("PRAGMA synchronous") == 2

    def trace(statement):
        nonlocal full
        if statement.startswith("PRAGMA synchronous="):
            full = statement.endswith("FULL")
        elif statement == "COMMIT" and full:
            sizes.append(log.stat().st_size)

    db.connection.set_trace_callback(trace)
    return log, sizes


async def test_a_tallys_noise_is_durable_even_inside_a_change_that_is_not_and_beside_a_backup(world):
    alice = await world.start("alice")
    publish_and_complete_a_step(alice)
    db = alice.context.db
    db.scrub()  # from here the log only grows
    world.skew["alice"] = 100
    with closing(sqlite3.connect(db.path)) as backup:
        backup.executescript("BEGIN; SELECT * FROM settings;")
        log, sizes = watch_durable_commits(db)
        with db.transaction(durable=False):
            alice.tallies.close_due()
        assert db.value("SELECT step FROM tallies") == 1
        assert sizes and 0 < sizes[-1] < log.stat().st_size  # a commit that wrote nothing would sync nothing


SYNCING = """
import os, pathlib, sqlite3, sys
from overlay.store.database import Database

db = Database(pathlib.Path(sys.argv[1]))
db.set_setting("older", 1)
db.connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
reader = sqlite3.connect(db.path)
if "reader" in sys.argv:
    reader.executescript("BEGIN; SELECT * FROM settings;")
with db.transaction(durable=False):
    db.set_setting("noise", 3)
if "idle-commit" in sys.argv:
    db.write("DELETE FROM settings WHERE name = 'absent'")
db.sync()
os._exit(0)
"""


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("beside", ["nothing", "reader", "idle-commit"])
def test_sync_has_the_system_sync_the_log_after_its_last_write(tmp_path, beside):
    tracing = ["strace", "-y", "-o", tmp_path / "calls", "-e", "trace=write,pwrite64,fsync,fdatasync"]
    subprocess.run([*tracing, sys.executable, "-c", SYNCING, tmp_path / "db", beside], check=True)
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if "db-wal>" in line]
    assert calls[-1].startswith(("fsync", "fdatasync"))


@pytest.mark.parametrize(
    "run", [asyncio.run, lambda coroutine: coroutine.send(None)], ids=["asyncio", "none"]
)
def test_a_peer_outside_trio_gets_one_line_and_makes_no_home(tmp_path, run):
    async def main():
        async with open_peer(tmp_path / "home", listen=["/ip4/127.0.0.1/tcp/0"]):
            pass

    with pytest.raises(UserError, match=r"under trio.*trio\.run"):
        run(main())
    assert not (tmp_path / "home").exists()


def test_scrubbing_does_not_wait_for_a_reader(tmp_path):
    with closing(Database(tmp_path / "db")) as db, closing(sqlite3.connect(tmp_path / "db")) as backup:
        backup.executescript("BEGIN; SELECT * FROM settings;")
        db.set_setting("newer", "than the reader")
        statements = []
        db.connection.set_trace_callback(statements.append)
        db.scrub()
        assert statements[statements.index("PRAGMA wal_checkpoint(TRUNCATE)") - 1] == "PRAGMA busy_timeout=0"
        assert db.value("PRAGMA busy_timeout") > 0


def test_an_old_sqlite_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(UserError, match=r"needs 3\.35"):
        Database(tmp_path / "db")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
async def test_a_folder_that_all_users_share_is_refused_untouched(world):
    world.folder.chmod(0o1777)
    with pytest.raises(UserError, match="shared with other users"):
        async with open_peer(world.folder, transport=world.network.transport()):
            pass
    assert world.folder.stat().st_mode & 0o7777 == 0o1777 and not list(world.folder.iterdir())


async def test_a_frugal_peer_caches_fewer_pages_even_after_a_large_change(world):
    usual, frugal = (
        (await world.start("alice")).context.db,
        (await world.start("bob", frugal=True)).context.db,
    )
    pages = frugal.value("PRAGMA cache_size")
    with frugal.bulk(large=True):
        assert frugal.value("PRAGMA cache_size") > usual.value("PRAGMA cache_size") > pages
    assert frugal.value("PRAGMA cache_size") == pages


async def test_checking_the_caches_at_a_start_opens_no_temporary_database(world):
    db = (await world.start("alice")).context.db
    assert [name for _, name, _ in db.rows("PRAGMA database_list")] == ["main"]
