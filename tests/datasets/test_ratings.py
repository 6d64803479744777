import json
import math

import pytest

from recsys.datasets.numbers import AmbiguousNumber, parse_numbers
from recsys.datasets.own import read_export
from recsys.datasets.ratings import is_rating_file, read_ratings
from recsys.errors import UserError

CLEAN = "user,item,rating\n9,20,3.5\n10,3,0\n9,3,5\n"
CELLS = [("10", "3", 0), ("9", "20", 3.5), ("9", "3", 5)]


def cells(ratings):
    found = ratings.matrix.tocoo()
    rows = zip(found.row, found.col, found.data, strict=True)
    return [(ratings.users[user], ratings.items[item], value) for user, item, value in rows]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SAVED = {
    "clean": CLEAN,
    "an empty row": CLEAN + ",,\n",
    "repeats": CLEAN + "9,20,3.50\n10,3,0\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("3.5", '"3,5"'),
    "MovieLens csv": "userId,movieId,rating,timestamp\n9,20,3.5,1\n10,3,0.0,2\n9,3,5.0,3\n",
    "MovieLens dat": "9::20::3.5::978300760\n10::3::0::978300760\n9::3::5::978300760\n",
    "Yelp": json_lines(
        {
            "review_id": "r",
            "user_id": u,
            "business_id": i,
            "stars": r,
            "text": 'a,\n"b"',
            "date": "2018-07-07",
        }
        for u, i, r in CELLS
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_ratings(save, form):
    path = save(SAVED[form])
    ratings = read_ratings(path)
    assert (cells(ratings), ratings.rerated) == (CELLS, 0)
    assert is_rating_file(path)


def test_movielens_100k_has_no_header(save):
    assert cells(read_ratings(save("19\t24\t3\t881250949\n"))) == [("19", "24", 3)]


@pytest.mark.parametrize("other", ["007", "7.0", "+7", "1234567890123456789", "4000000000"])
def test_ids_that_look_like_numbers_stay_text(save, other):
    """NicolasHug/Surprise 140"""
    ratings = read_ratings(save(f"user,item,rating\n7,1,2\n{other},1,3\n"))
    assert cells(ratings) == sorted([("7", "1", 2), (other, "1", 3)])


def test_the_later_rating_holds_or_else_the_mean(save):
    rows = "a,x,1,30\na,x,5,10\nb,x,2,7\nb,x,4,7\nb,x,4,7\nb,y,3,1\n"
    timed = read_ratings(save("user,item,rating,time\n" + rows))
    assert (cells(timed), timed.rerated) == ([("a", "x", 1), ("b", "x", 3), ("b", "y", 3)], 2)
    assert cells(read_ratings(save("user,item,rating,note\n" + rows)))[0] == ("a", "x", 3)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2,3,5", "more cells"),
        ("1,2,", "'' is not a number"),
        ("1,2,NaN", "not a number"),
        ("1,2,inf", "not a number"),
        ("1,2,1e30", "over a billion"),
        ("1,,2", "item is empty"),
    ],
)
def test_a_bad_rating_names_its_line(save, row, cause):
    with pytest.raises(UserError, match=f"line 5: .*{cause}"):
        read_ratings(save(CLEAN + row))


def test_broken_json_names_its_line(save):
    with pytest.raises(UserError, match="line 5: this is not valid JSON"):
        read_ratings(save(SAVED["Yelp"] + '\n{"user_id": "a", "bus\n'))


def test_a_misspelt_rating_column_does_not_fall_back(save):
    with pytest.raises(UserError, match="rating=fod matches no column"):
        read_ratings(save("user,item,rating,food\na,b,1,2\n"), {"rating": "fod"})


def test_reactions_are_not_ratings(save):
    assert not is_rating_file(save("user,post,author,rating\na,b,c,1\n"))


def test_own_ratings_are_one_persons(save):
    rows = read_export(save("item,rating\nb,3.7\na,0\n")).rows
    assert {row.work.ids[0]: row.rating for row in rows} == {"a": 0, "b": 3.7}
    with pytest.raises(UserError, match="2 users"):
        read_export(save(CLEAN))


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2"], [1.234, 2]),
        (["1\u00a0234,5", "1,234.5", "1.234.567", "0,125"], [1234.5, 1234.5, 1234567, 0.125]),
        (["−２", "1.5E+2", ".5", "1_0", "1,2,3"], [-2, 150, 0.5, math.nan, math.nan]),
    ],
)
def test_a_column_shows_its_decimal_mark(texts, numbers):
    assert parse_numbers(texts) == pytest.approx(numbers, nan_ok=True)


def test_an_ambiguous_number_is_not_guessed(save):
    with pytest.raises(AmbiguousNumber):
        parse_numbers(["1,234", "2"])
    with pytest.raises(UserError, match=r"line 3: the rating '1\.234' may be a decimal or 1234"):
        read_ratings(save("user;item;rating\n1;1;2\n1;2;1.234\n"))
