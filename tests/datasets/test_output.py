import csv

import pytest

from recsys.datasets.output import write_csv
from recsys.datasets.ratings import read_ratings

ORDINARY = ["007", "-5", "1234567890123456789", "zoë", "a,b", 'say "hi"', "two\nlines", "'tis", "a;=1+1"]
FORMULAS = ["=1+1", "+A1", "-x_9", "@SUM(A1)", "'=1"]


def test_text_stays_text_and_comes_back(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, ["user", "item", "rating"], [(user, "x", -1.5) for user in ORDINARY + FORMULAS])
    with path.open(encoding="utf-8", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:] == ORDINARY + ["'" + text for text in FORMULAS]
    assert '"a;=1+1"' in path.read_text(encoding="utf-8")
    ratings = read_ratings(path)
    assert (ratings.users, set(ratings.matrix.data)) == (sorted(ORDINARY + FORMULAS), {-1.5})


def test_a_failed_write_leaves_the_old_file(save, tmp_path):
    path = save("old")
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["a"], ([1 / n] for n in (1, 0)))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
