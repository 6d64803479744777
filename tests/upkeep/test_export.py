import csv
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from overlay.social.images import prepare_picture
from overlay.upkeep.exporting import export, export_zip
from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from tests.upkeep.homes import make_home

AWKWARD = '=HYPERLINK("x"), שלום 🌱;\nsecond line'


def table(folder, name, *columns):
    return [
        tuple(row[each] for each in columns) for row in json.loads((folder / f"{name}.json").read_bytes())
    ]


async def test_everything_is_exported_and_nothing_that_was_deleted(world, tmp_path, command):
    alice, bob, _ = await world.star("alice", "bob", "carol")
    Image.new("RGB", (40, 30), "red").save(photo := io.BytesIO(), "PNG")
    post = alice.posts.publish(AWKWARD, pictures=[prepare_picture(photo.getvalue(), "red")])
    alice.posts.delete(alice.posts.publish("regretted"))
    bobs = bob.posts.publish("bob's post")
    await world.settle()
    bob.reactions.add(post, "comment", "@risky")
    bob.replies.add(post, "bob's reply")
    await world.settle()
    bob.posts.edit(bobs, "bob's edited post")
    alice.reactions.add(bobs)
    alice.replies.add(bobs, "alice's reply")
    alice.friends.block("carol")
    pool = await alice.pools.create(
        "films", Catalogue(["007", "7"], ["price"], np.zeros((2, 1)), ["Spy", "Sins"])
    )
    circle = alice.circles.create("chess club")
    pool.rate("007", 4)
    await world.settle()

    out = tmp_path / "out"
    assert json.loads(command(alice.home, "export", out).stdout)["rows"]["posts"] == 1
    assert table(out, "posts", "post", "text", "audience") == [(post, AWKWARD, "friends")]
    assert table(out, "posts", "time")[0][0].startswith("2027-01-15T08:00:0")
    assert table(out, "reactions_received", "user_name", "post", "text") == [("bob", post, "@risky")]
    assert table(out, "reactions_sent", "author", "post", "kind") == [(bob.peer_id, bobs, "like")]
    assert table(out, "replies", "user_name", "text") == [("bob", "bob's reply"), ("alice", "alice's reply")]
    assert table(out, "people", "name", "friend", "blocked") == [("bob", True, False), ("carol", False, True)]
    assert table(out, "circles", "circle", "name") == [(circle.id, "chess club")]
    assert table(out, "timeline", "post", "text") == [(bobs, "bob's edited post")]
    assert table(out, "edits", "post", "text") == [(bobs, "bob's post"), (bobs, "bob's edited post")]
    assert table(out, "pool_ratings", "item", "title", "rating") == [("007", "Spy", 4)]
    [(file, alt)] = table(out, "pictures", "file", "alt")
    with Image.open(out / file) as picture:
        assert (picture.size, alt) == ((40, 30), "red")

    for sheet in out.glob("*.csv"):
        with sheet.open(encoding="utf-8-sig", newline="") as text:
            rows = list(csv.DictReader(text))
        assert len(rows) == len(table(out, sheet.stem))
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
        if sheet.stem == "posts":
            assert rows[0]["text"] == "'" + AWKWARD
    everything = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"regretted" not in everything and alice.context.identity.seed not in everything

    export_zip(alice.home, archive := io.BytesIO())
    assert zipfile.ZipFile(archive).read(file) == (out / file).read_bytes()


def test_an_export_overwrites_nothing_and_needs_a_peer(tmp_path):
    home, out = make_home(tmp_path / "home"), tmp_path / "out"
    with pytest.raises(UserError, match="no peer"):
        export(tmp_path / "typo", out)
    assert sorted(tmp_path.iterdir()) == [home]
    out.mkdir()
    (out / "posts.csv").write_text("mine")
    with pytest.raises(UserError, match="not empty"):
        export(home, out)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
