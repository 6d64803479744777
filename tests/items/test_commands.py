import csv
import json
import sys

import pytest

from recsys.cli import main
from tests.items.samples import two_tastes, write_ratings


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_ratings(tmp_path / "ratings.csv", two_tastes())
    rows = (f"i{n},Café {n},{5 + n % 7}.5,{'quiet' if n % 3 else 'loud'}\n" for n in range(41))
    (tmp_path / "cafes.csv").write_text("item,name,price,noise\n" + "".join(rows), encoding="utf-8")

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["overlay-recsys", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capfd.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run


def picks(run, options=""):
    return list(csv.DictReader(run(f"items ratings.csv --top 3 --out - {options}").out.splitlines()))


def test_every_user_gets_picks_of_their_taste(run, tmp_path):
    summary = json.loads(run("items ratings.csv --top 3 --out picks.csv --json").out)
    assert summary == {"users": 60, "items": 40, "ratings": 840, "picks": 180, "out": "picks.csv"}
    header, *rows = csv.reader((tmp_path / "picks.csv").read_text().splitlines())
    assert header == ["user", "rank", "item", "score"]
    assert [row[1] for row in rows] == ["1", "2", "3"] * 60
    assert all(int(user[1:]) % 2 == int(item[1:]) // 20 for user, _, item, _ in rows)


def test_priorities_move_the_picks_their_way(run):
    def price(options):
        return sum(int(row["item"][1:]) % 7 for row in picks(run, "--attributes cafes.csv " + options))

    assert (
        price("--prefer price=-1")
        < price("--prefer price=-1,noise=-1")
        < price("")
        < price("--prefer price=1")
    )


def test_each_pick_can_say_why(run):
    rows = picks(run, "--attributes cafes.csv --prefer noise=-1 --why --user u0 --user newcomer")
    assert [row["user"] for row in rows] == ["u0"] * 3 + ["newcomer"] * 3
    assert rows[0]["title"] == "Café " + rows[0]["item"][1:]
    assert rows[0]["why"].startswith("goes with Café") and rows[0]["why"].endswith("you rated; low noise")
    assert rows[3]["why"] == "popular; low noise"


@pytest.mark.parametrize(("word", "same"), [("quiet=1", "noise=-1"), ("Noise:Loud", "noise=1")])
def test_an_ordered_word_can_be_preferred_by_name(run, word, same):
    by_word, by_column = (picks(run, f"--attributes cafes.csv --prefer {p} --why") for p in (word, same))
    assert [row["item"] for row in by_word] == [row["item"] for row in by_column]
    assert by_word[0]["why"].endswith(("; noise:quiet", "; noise:loud"))


def test_an_unknown_user_is_reported(run):
    """NicolasHug/Surprise 140"""
    assert "user 'u00' has no ratings" in run("items ratings.csv --out - --user u00").err


def test_the_last_line_counts_what_was_written(run):
    assert (
        run("items ratings.csv --out - --user u0 --top 1").err
        == "Wrote 1 pick for 1 user to standard output.\n"
    )


def test_files_from_a_european_spreadsheet_give_the_same_picks(run, tmp_path):
    options = "--attributes cafes.csv --prefer price=-1,noise=-0,5 --why"
    clean = picks(run, options)
    for path in tmp_path.glob("*.csv"):
        header, *rows = path.read_text(encoding="utf-8").replace(",", ";").replace(".", ",").splitlines()
        path.write_bytes("\r\n".join(["Export", "", header.title(), *rows[::-1], ";;", rows[0]]).encode())
    assert picks(run, options) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ratings.csv --out o --attributes cafes.csv --prefer calm=1", "The known ones are: noise, price."),
        ("ratings.csv --out o --prefer price=1", "Add --attributes"),
        ("ratings.csv --out o --attributes cafes.csv --column item=name", "lists none of the rated items"),
        ("ratings.csv --out ratings.csv", "would be overwritten"),
        ("ratings.csv --out nowhere/o", "no folder"),
        ("ratings.csv --out - --json", "cannot share standard output"),
        ("absent.csv --out o", "Cannot read absent.csv"),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause):
    (message,) = run("items " + line, status=1).err.splitlines()
    assert cause in message


def test_evaluate_takes_a_rating_file(run, tmp_path):
    result = json.loads(run("evaluate ratings.csv --json").out)
    assert result["rankers"]["sum"]["ndcg_at_10"] > result["rankers"]["popular"]["ndcg_at_10"]
    shown = run("evaluate-items ratings.csv --report report").out
    assert f"{result['rankers']['sum']['rmse']:.3f}" in shown
    assert json.loads((tmp_path / "report/run.json").read_text())["rankers"] == result["rankers"]
