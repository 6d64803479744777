"""A pool made from one's own export gives members only what its creator chose."""

import json

import pytest
import trio
from click.testing import CliRunner

from overlay.cli.pools import pool
from overlay.cli.session import Session
from overlay.web.server import serve
from recsys.datasets.attributes import read_catalogue
from recsys.errors import UserError
from testnet.network import open_testnet

# Made up, under some of each site's headings. Rows run from best liked to least.
EXPORTS = {
    "goodreads": (
        {"item": "Book Id"},
        "Book Id,Title,Year,My Rating,My Review,Private Notes,Read Count,Bookshelves\n"
        "9,Fen,1999,5,secret,secret,2,secret\n4,Ash,2004,1,secret,,1,secret\n",
    ),
    "imdb": (
        {"item": "Const"},
        "Position,Const,Your Rating,Date Rated,Title,Year\n"
        "1,tt9,10,2024-01-02,Fen,1999\n2,tt4,2,2024-03-04,Ash,2004\n",
    ),
    "letterboxd": (
        {"item": "Letterboxd URI"},
        "Date,Name,Year,Letterboxd URI,Rating,Rewatch,Review,Tags\n"
        "2024-01-02,Fen,1999,b/9,4.5,Yes,secret,secret\n2024-01-03,Ash,2004,b/4,1,,secret,secret\n",
    ),
    "boardgamegeek": (
        {"item": "objectid", "title": "objectname"},
        "objectname,objectid,rating,numplays,own,comment,pricepaid,privatecomment,year\n"
        "Fen,9,9,31,1,secret,40,secret,1999\nAsh,4,3,1,0,secret,12,secret,2004\n",
    ),
    "unknown": ({}, "item,title,year,meine Note,x\n9,Fen,1999,1,secret\n4,Ash,2004,6,secret\n"),
}


def save(tmp_path, site):
    (path := tmp_path / "export.csv").write_text(EXPORTS[site][1])
    return path


async def received(member, created):
    joined = await member.pools.join(created.invite())
    charter = joined.membership.holdings.charter
    assert b"secret" not in charter.document
    assert charter.catalogue.titles == ["Ash", "Fen"]
    return dict(zip(charter.catalogue.names, charter.catalogue.values.T.tolist(), strict=True))


@pytest.mark.parametrize("site", EXPORTS)
async def test_members_get_only_the_columns_that_a_program_names(world, tmp_path, site):
    alice, bob = await world.start("alice", server=True), await world.start("bob")
    path, roles = save(tmp_path, site), EXPORTS[site][0]
    whole = read_catalogue(path, roles)
    with pytest.warns(UserWarning, match="only the catalogue's ids and titles"):
        assert await received(bob, await alice.pools.create("a", whole.select(whole.items))) == {}
    chosen = read_catalogue(path, roles, share=["YEAR"])
    assert await received(bob, await alice.pools.create("b", chosen)) == {"year": [2004, 1999]}


async def test_the_order_of_a_catalogue_stays_at_home(world, tmp_path):
    alice, bob = await world.start("alice", server=True), await world.start("bob")
    (path := tmp_path / "list.csv").write_text("item,title\n9,Fen\n4,Ash\n")
    best_first = read_catalogue(path).select(["9", "4"])
    assert await received(bob, await alice.pools.create("a", best_first)) == {}


def test_a_name_shares_one_column_and_the_others_are_not_parsed(tmp_path):
    (path := tmp_path / "a.csv").write_text("item,rating,rating*,pages\na,3,5,1\nb,4,1,2\nc,2,1,many\n")
    assert read_catalogue(path, share=["rating"]).values.T.tolist() == [[3, 4, 2]]
    with pytest.raises(UserError, match="two columns are called 'Rating'"):
        read_catalogue(path, share=["Rating"])
    with pytest.raises(UserError, match=r"no optional column 'year' .* rating, rating\*, pages"):
        read_catalogue(path, share=["year"])
    with pytest.raises(UserError, match="'pages', which is not shared"):
        read_catalogue(path, orders={"pages": ["1", "2", "many"]}, share=[])


async def test_the_command_shows_the_columns_and_shares_only_those_chosen(tmp_path, monkeypatch):
    file = [str(save(tmp_path, "goodreads")), "--column", "item=Book Id"]
    async with open_testnet(servers=1, strict=True) as net:
        alice, bob = await net.start_all(["alice", "bob"], "")

        async def run(*arguments, typed=None):
            line = [*arguments, *file, "--home", str(alice.home)]
            return await trio.to_thread.run_sync(
                lambda: CliRunner().invoke(pool, line, typed, catch_exceptions=False)
            )

        async with serve(alice):
            script = await run("create", "none", "--json")
            assert await received(bob, alice.pools[json.loads(script.stdout)["id"]]) == {}
            assert "Left out, since none was chosen: Year, My Rating" in script.stderr

            named = await run("create", "named", "--share", "year")
            assert await received(bob, alice.pools["named"]) == {"year": [2004, 1999]}
            assert "and no other: Book Id, Title, year." in named.stdout and not named.stderr
            assert "  2. My Rating: 1, 5\n" in (await run("columns")).stdout

            monkeypatch.setattr(Session, "attended", True)
            asked = await run("create", "asked", typed="9\n1\n")
            assert "  2. My Rating: 1, 5\n" in asked.stderr and "numbers from 1 to 6" in asked.stderr
            assert await received(bob, alice.pools["asked"]) == {"year": [2004, 1999]}
            await run("create", "enter", typed="\n")
            assert await received(bob, alice.pools["enter"]) == {}
