"""Files as sites and spreadsheets write them. All are made up, under the real headings."""

import zipfile
from datetime import UTC, datetime

import pytest

from overlay.pools.charter import read_charter, write_charter
from overlay.pools.importing import plan_import
from recsys.datasets.attributes import read_catalogue
from recsys.datasets.dates import AmbiguousDate, parse_dates
from recsys.datasets.log import KINDS
from recsys.datasets.own import read_export
from recsys.datasets.reactions import read_log
from recsys.errors import UserError
from recsys.items.priorities import parse_priorities
from tests.datasets.workbook import workbook

SHELF = 'item,title\n1,"Long Night, The (1971)"\n2,Rust (1990)\n3,Rust (2016)\n4,L’Été Indien\n'
LETTERBOXD = (
    "Date,Name,Year,Letterboxd URI,Rating\n2023-05-01,Rust,1990,https://example.org/x1,4.5\n"
    "2023-05-02,Rust,2016,https://example.org/x2,0.5\n2023-05-03,The Long Night,1972,https://example.org/x3,3\n"
)
IMDB = (
    "Const,Your Rating,Date Rated,Title,Original Title,URL,Title Type,IMDb Rating,Year\n"
    "tt0000012,9,2023-05-01,Rost,Rust,https://example.org/t,Movie,6.1,1990\n"
    "tt0000013,2,2023-05-01,Rust,Rust,https://example.org/u,Movie,7.7,2016\n"
)
GOODREADS = (
    "Book Id,Title,Author,ISBN,ISBN13,My Rating,Average Rating,Year Published,Original Publication Year\n"
    '2,"The Long Night (Nights, #1)",A B,"=""0000000019""","=""""",4,3.9,2003,1971\n'
    '77,L\'ete indien,C D,"=""""","=""""",0,3.1,2001,\n'
)
BGG = (
    "objectname,objectid,rating,numplays,yearpublished\nRust,501,7.3,4,2016\nRust,5,0,0,1990\nTin,7,N/A,0,\n"
)


@pytest.fixture
def imported(save):
    def imported(catalogue, ratings, share=(), **options):
        listed = read_catalogue(save(catalogue, "catalogue"), share=share)
        charter = read_charter(write_charter("pool", "me", listed, None, None))
        report = plan_import(charter, read_export(save(ratings), **options))[1]
        return {each.item: each.rating for each in report.ratings}, report

    return imported


@pytest.mark.parametrize(
    ("export", "source", "ratings", "unrated"),
    [
        (LETTERBOXD, "Letterboxd", {"1": 3, "2": 4.5, "3": 1}, 0),
        (IMDB, "IMDb", {"2": 4.5, "3": 1}, 0),
        (GOODREADS, "Goodreads", {"1": 4}, 1),  # its id 2 is not the catalogue's 2
        (BGG, "BoardGameGeek", {"3": 3.5}, 2),
        ("Film;Year;Score\nrust;2016;★★★½\nl'ete indien;;2,5\nRust;1990;\n", "", {"3": 3.5, "4": 2.5}, 1),
        ("title,rating\nRust (1990),8/10\n", "", {"2": 4}, 0),
    ],
)
def test_an_export_is_read_with_no_option(imported, export, source, ratings, unrated):
    found, report = imported(SHELF, export)
    assert (found, report.source, report.unrated, report.skipped) == (ratings, source, unrated, 0)


def test_ids_match_where_both_sides_have_them_whatever_the_titles(imported):
    assert imported("item,title\ntt0000012,Oxyde\n", IMDB)[0] == {"tt0000012": 4.5}
    assert imported("ISBN,Title\n0-00-000001-9,La Longue Nuit\n,Other\n", GOODREADS)[0] == {
        "0-00-000001-9": 4
    }
    assert imported(IMDB, LETTERBOXD)[0] == {"tt0000013": 1}
    assert imported(LETTERBOXD, IMDB)[0] == {"https://example.org/x1": 4.5, "https://example.org/x2": 1}


def test_a_remake_never_takes_its_originals_place(imported):
    found, report = imported("id,title\n1,Rust (2016)\n", LETTERBOXD)
    assert (found, report.skipped_items) == ({"1": 1}, ["Rust (1990)", "The Long Night (1972)"])
    assert imported("id,title,year\n1,Rust,1990\n", LETTERBOXD, ["year"])[0] == {"1": 4.5}
    assert imported("id,title,year\n1,Rust,1990\n2,Rust,2016\n", LETTERBOXD)[0] == {"1": 4.5, "2": 1}
    assert imported("Title,Year\nRust,1990\n", LETTERBOXD)[0] == {"Rust (1990)": 4.5}
    assert imported("id,title\n1,Rust\n", LETTERBOXD)[0] == {}  # which of the two is not known
    assert imported(SHELF, "title,rating\nRust,4\n")[1].skipped_items == [
        "Rust, which could be any of 2 items"
    ]


def test_an_item_rated_twice_is_never_averaged(imported):
    for twice, cause in ("1,5\n1,1", "rated twice, 5 and 1"), ("1,0\n1,6", "0 is not a rating"):
        with pytest.raises(UserError, match=cause):
            imported(SHELF, f"item,rating\n{twice}\n")
    found, report = imported(SHELF, "item,rating,date\n1,2,3 May 2024\n1,5,1 May 2024\n2,4,\n2,4,someday\n")
    assert found == {"1": 2, "2": 4} and "latest rating holds: 1" in report.notes[0]


def test_two_items_under_one_name_are_refused(save):
    with pytest.raises(UserError, match="line 3: the id '1' is given to both 'Ash' and 'Fen'"):
        read_catalogue(save("item,title\n1,Ash\n1,Fen\n"))
    with pytest.raises(UserError, match="line 3: two items are called 'Home'"):
        read_catalogue(save("Title,Author\nHome,A B\nHome,C D\n"))
    assert read_catalogue(save("Title,Pages\nLow Tide,9\nLow\u00a0 Tide,9\n")).items == ["Low Tide"]


def test_a_lists_preamble_is_not_its_header_and_a_diary_gives_no_link_to_its_owner(save):
    listed = "Letterboxd list export v7\nDate,Name,Tags,URL,Description\n2023-01-01,Ours,,u,\n\n"
    listed += "Position,Name,Year,URL,Description\n1,Rust,1990,a,\n2,Ash,2004,b,\n"
    assert read_catalogue(save(listed), share=[]).titles == ["Ash (2004)", "Rust (1990)"]
    diary = "Date,Name,Year,Letterboxd URI,Rating,Watched Date\n,Rust,1990,mine/1,4,\n,Rust,1990,mine/2,5,\n"
    assert read_catalogue(save(diary), share=[]).items == ["Rust (1990)"]


def test_a_column_that_nobody_asked_for_is_left_out_with_a_note(save):
    path = save("item,code,pages\na,11,5\nb,22,6\nc,3X,7\n")
    catalogue = read_catalogue(path, needed=["pages"])
    assert catalogue.names == ["pages"] and "'code' is left out" in catalogue.notes[0]
    with pytest.raises(UserError, match="line 4"):
        read_catalogue(path, share=["code"])


def test_a_comma_inside_a_name_parts_nothing(save):
    text = 'item,author,directors,genres\na,"Roe, Ann","Al Poe, Bo Poe","Drama, War"\n'
    text += 'b,"De Wit, J. K.",Al Poe,War\n'
    names = read_catalogue(save(text)).names
    assert [name.partition(":")[2] for name in names] == [
        "de wit, j. k.",
        "roe, ann",
        "al poe",
        "bo poe",
        "drama",
        "war",
    ]
    assert parse_priorities("author:Roe, Ann=2,war=-1", names).tolist() == [0, 2, 0, 0, 0, -1]


def test_workbooks_and_archives_are_read(save, tmp_path):
    sheets = {
        "Notes": [["Read me"]],
        "Ratings": [["Our ratings"], [], ["item", "rating"], [12, 4.5], ["007", 3]],
    }
    rows = read_export(save(workbook(sheets))).rows
    assert {row.work.ids[0]: row.rating for row in rows} == {"12": 4.5, "007": 3}
    with pytest.raises(UserError, match="line 3: the rating 'good'"):
        read_export(save(workbook({"A": [[], ["item", "rating"], [1, "good"]]})))
    with pytest.raises(UserError, match="damaged"):
        read_export(save(workbook(sheets)[:300]))
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("watched.csv", "Date,Name\n")
        archive.writestr("ratings.csv", LETTERBOXD)
    assert len(read_export(path).rows) == 3


@pytest.mark.parametrize(
    "spelt",
    [
        "17 Mar 2023 14:05", "March 17th, 2023 2:05 PM", "17.03.2023 14:05:00", "3/17/23 2:05 pm",
        "17-Mar-23 14:05", "Fri, 17 Mar 2023 09:05:00 EST",
        "Fri Mar 17 2023 15:05:00 GMT+0100 (CET)", "17/Mar/2023:14:05:00 +0000",
        "17. März 2023 14:05", "17 de marzo de 2023 14:05", "2023年3月17日 14:05",
        "2023.03.17 14:05", "20230317T140500Z", "1679061900000000", "1679061900000000000",
    ],
)  # fmt: skip
def test_a_time_with_one_reading_is_read(save, spelt):
    log = read_log(save(f'user,post,author,time\na,p,b,"{spelt}"\n'))
    assert log.time.tolist() == [datetime(2023, 3, 17, 14, 5, tzinfo=UTC).timestamp()]


def test_a_column_settles_the_order_of_day_and_month_or_is_refused():
    february = datetime(2023, 2, 1, tzinfo=UTC).timestamp()
    assert (
        parse_dates(["01/02/2023", "25/02/2023"])[0]
        == parse_dates(["02/01/2023", "2/25/2023"])[0]
        == february
    )
    for column in (["01/02/2023"], ["01/02/2023", "25/02/2023", "2/25/2023"], ["13/03/23"]):
        with pytest.raises(AmbiguousDate):
            parse_dates(column)
    assert all(each != each for each in parse_dates(["March 2023", "17 Mar", "17 Mar 2023 9:00 CST", "soon"]))


def test_other_networks_names_for_kinds_and_compact_days(save):
    log = read_log(save("user,post,author,kind,time_us\na,p,b,Favourite,20230131\nc,p,b,reblog,20230201\n"))
    assert [KINDS[kind] for kind in log.kind] == ["like", "share"] and log.time[1] - log.time[0] == 86400
