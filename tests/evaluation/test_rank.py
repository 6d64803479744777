"""`overlay-recsys rank`, from files to file."""

import json
from pathlib import Path

import pytest

from recsys.datasets.log import LIKE
from recsys.evaluation.rankers import ALL_RANKERS as RANKERS
from tests.evaluation.logs import START, community, log_of, rank, write_log


@pytest.mark.parametrize("name", RANKERS)
def test_rank_writes_full_lists_with_falling_scores(recsys, files, name):
    rows, _ = rank(recsys, files, [("u07", START + 10**6), ("u07", START - 1)], "--top", 20, "--ranker", name)
    assert list(rows[0]) == ["user", "time", "rank", "post", "score"]
    assert [(row["time"], row["rank"]) for row in rows] == [
        (str(START + 10**6), str(n)) for n in range(1, 21)
    ]
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True) and len({row["post"] for row in rows}) == 20


def test_ids_are_text_and_an_unknown_one_is_reported(recsys):
    """NicolasHug/Surprise 140"""
    long = "1234567890123456789"
    Path("r.csv").write_text(f"user,post,author,time\n007,1,a,10\n7,{long},a,20\n")
    rows, printed = rank(recsys, ["r.csv"], [("007", 30), ("7", 30), ("07", 30)], "--json")
    assert [(row["user"], row["post"]) for row in rows] == [("007", long), ("7", "1")]
    assert json.loads(printed.out)["unknown_users"] == ["07"] and "07" in printed.err


@pytest.mark.parametrize("name", RANKERS)
@pytest.mark.parametrize("with_friends", [False, True])
def test_removing_or_changing_all_from_the_querys_time_on_changes_nothing(recsys, name, with_friends):
    log = community(with_friends=with_friends)
    files = write_log(log, Path("log"))
    now = int(log.time[150])  # a reaction falls on this very second
    queries = [(user, now) for user in log.people[:25:2]]
    whole, _ = rank(recsys, files, queries, "--ranker", name)
    assert len(whole) > 50

    tables = {path: path.read_text().splitlines() for path in Path("log").iterdir()}
    added = {
        "reactions.csv": [f"u{n:02},a{n % 3},a,share,{now}" for n in range(25)],
        "posts.csv": [f"{post},{by},{now}" for post, by in [("a0", "a"), ("a1", "a"), ("b", "u01")]],
        "friends.csv": [f"u{n:02},u{n + 1:02},{now}" for n in range(25)],
    }
    for future in ({}, added):
        for path, (header, *lines) in tables.items():
            past = [line for line in lines if int(line.rpartition(",")[2]) < now]
            path.write_text("\n".join([header, *past, *future.get(path.name, [])]))
        assert rank(recsys, files, queries, "--ranker", name)[0] == whole


def test_a_later_friendship_does_not_make_an_earlier_reaction_count(recsys):
    posts, to_a_stranger = [(0, 10), (0, 20), (2, 30)], (1, 2, LIKE, 40)
    now, later = (
        rank(recsys, write_log(log_of([to_a_stranger], posts, friends), Path("log")), [("u01", 50)])[0]
        for friends in ([(1, 0, 1)], [(1, 0, 1), (1, 2, 60)])
    )
    assert len(now) == 2 and now == later


@pytest.mark.parametrize("name", RANKERS)
@pytest.mark.parametrize(("reacted", "top", "length"), [(1, 120, 120), (1, 999, 339), (298, 10, 10)])
def test_a_list_is_as_long_as_asked_while_friends_have_posts(recsys, name, reacted, top, length):
    posts = [(0, START + number) for number in range(340)]
    log = log_of([(1, 339 - n, LIKE, START + 500 + n) for n in range(reacted)], posts)
    options = ["--top", top, "--ranker", name]
    rows, _ = rank(recsys, write_log(log, Path("log")), [("u01", START + 999)], *options)
    listed, scores = [row["post"] for row in rows], [float(row["score"]) for row in rows]
    unrated = log.posts[: 340 - reacted]
    assert len(set(listed)) == len(listed) == length and set(listed) <= set(unrated)
    assert scores == sorted(scores, reverse=True)
    assert name != "newest" or listed == unrated[::-1][:top]


def test_reactions_without_times_get_a_warning(recsys):
    Path("r.csv").write_text("user,post,author\nbob,1,alice\ncarol,2,alice\n")
    rows, printed = rank(recsys, ["r.csv"], [("bob", START)])
    assert [row["post"] for row in rows] == ["2"] and "no time column" in printed.err


def test_json_does_not_share_standard_output_with_the_table(recsys, files):
    printed = recsys("rank", *files, "--queries", "q.csv", "--out", "-", "--json", fails=True)
    assert "--json" in printed.err and not printed.out
