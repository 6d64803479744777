"""The steps that the peer and the simulator share."""

from random import Random

import numpy as np
import pytest

from recsys.describers import host as hosts
from recsys.describers.host import Answer, Host, Key
from recsys.describers.vectors import DIMENSIONS, describer, direction, pack, unit, unpack
from recsys.describers.view import NEAR, SAMPLE, Link, unknown
from recsys.describers.walks import COPIES, PLACING_CONTACTS, Placement, Search, VeiledSearch
from testnet.discover.recall import Benchmark
from tests.discover.topics import topical

AXES = np.eye(DIMENSIONS, dtype=np.float32)


def link(name, vector, seen=0.0, load=10):
    return Link(name, pack(vector), load * 0.8, load, seen)


@pytest.fixture(scope="module")
def settled():
    vectors = topical(100 * 8 + 40, topics=60)
    benchmark = Benchmark(vectors[40:], vectors[:40], hosts=100, seed=0)
    return benchmark, benchmark.settle(rounds=16)


def test_sorted_hosts_give_most_of_exact_search_where_random_ones_give_their_share(settled):
    benchmark, simulation = settled
    ours, (random, _) = benchmark.ours(simulation), benchmark.random_hosts()
    assert ours[10] > 0.9
    assert ours[1] < ours[5] <= ours[20]
    assert random[10] == pytest.approx(0.1, abs=0.05)
    assert benchmark.ours_with_dead_hosts(simulation)[10] > 0.9 * ours[10]


def test_every_post_has_its_copies_and_no_host_is_overloaded(settled):
    loads = settled[1].loads()
    assert loads.sum() == COPIES * 800
    assert loads.max() <= 2.5 * loads.mean()


def test_the_rivals_find_more_than_chance(settled):
    benchmark, _ = settled
    (lsh, loads), (walk, _) = benchmark.lsh(), benchmark.paper_walk()
    assert lsh[20] > 0.6
    assert loads.sum() == 8 * 800
    assert 0.1 < walk[20] < lsh[20]


def test_recall_counts_only_the_first_ten_and_only_hosts_within_the_count():
    posts = unit(AXES[0] + np.arange(1, 21, dtype=np.float32)[:, None] * AXES[1:21])
    benchmark = Benchmark(posts, AXES[:1], hosts=5, seed=0)
    curve = benchmark.curve([[(2, [0, 1, 15]), (4, [*range(10, 15), *range(10)])]])
    assert (curve[1], curve[2], curve[3], curve[5], curve[20]) == (0, 0.2, 0.2, 0.5, 0.5)


def test_packing_and_describing_keep_a_vector_s_direction():
    vector = topical(1, 5)[0]
    assert unpack([pack(vector)])[0] @ vector > 0.999
    assert 0.75 < direction(describer(vector)) @ vector < 0.85
    assert describer(AXES[0] + AXES[9] - AXES[1]) == b"\x80\x40" + bytes(46)


def test_a_summary_follows_what_the_host_holds():
    host = Host("h")
    for post in (0, 1, 1):
        host.hold(Key("a", str(post)), pack(AXES[post]))
    assert host.link(0)[1:4] == (pack(AXES[0] + AXES[1]), pytest.approx(2**0.5), 2)
    for post in (0, 1, 2):
        host.release(Key("a", str(post)))
    assert host.link(0) == unknown("h")


def test_one_author_gets_a_quarter_of_a_host_whose_capacity_follows_the_usual_load():
    host = Host("h")

    def fill(authors):
        for key in (Key(author, str(post)) for author in authors for post in range(100)):
            if host.admits(key):
                host.hold(key, pack(AXES[0]))
        return len(host.held)

    assert fill("a") == hosts.MIN_CAPACITY / 4
    assert fill("bcdefg") == hosts.MIN_CAPACITY
    assert host.admits(Key("a", "0"))
    host.learn([link("x", AXES[1], load=50), link("y", AXES[1], load=50), link("liar", AXES[1], load=2000)])
    assert fill("abcdefg") == 100


def test_a_view_keeps_the_nearest_and_the_freshest_and_never_itself():
    host = Host("h")
    host.hold(Key("a", "p"), pack(AXES[0]))
    near = [link(f"near{i}", AXES[0] + AXES[i + 1], seen=0) for i in range(NEAR)]
    far = [link(f"far{i}", AXES[i + 1], seen=i + 1) for i in range(2 * SAMPLE)]
    host.learn([*far, *near, link("h", AXES[0], seen=999)])
    host.learn([link(far[-1].host, AXES[0], seen=1)])
    assert set(host.view.links.values()) == {*near, *far[SAMPLE:]}
    assert [partner.host[:3] for partner in host.view.partners(Random(0))] == ["nea", "far"]


def answer_all(walk, room=lambda host: True):
    for wave in walk.waves():
        for asked in wave:
            walk.heard(Answer(asked, room(asked.host), [], {}))
    return walk


def test_copies_go_to_different_sides_of_a_post():
    twins = [link(f"twin{i}", AXES[0] + AXES[1]) for i in range(4)]
    sides = [link(f"side{i}", 0.9 * AXES[0] + AXES[i]) for i in (2, 3, 4, 5)]
    links = [*twins, *sides, link("unrelated", AXES[9])]
    assert answer_all(Placement("me", AXES[0], links, [])).chosen() == [
        "twin0",
        "side2",
        "side3",
        "side4",
        "side5",
    ]


def test_placing_passes_over_full_hosts_and_gives_up_in_the_end():
    links = [link(str(i), AXES[0] + (1 + i / 50) * AXES[i + 1]) for i in range(50)]
    links[1] = link("1", AXES[0])
    placed = answer_all(Placement("me", AXES[0], links, ["1"]), room=lambda host: int(host) > 3)
    assert set(placed.chosen()) == {"1", "4", "5", "6", "7"}
    refused = answer_all(Placement("me", AXES[0], links, []), room=lambda host: False)
    assert (refused.chosen(), len(refused.answered)) == ([], PLACING_CONTACTS)


@pytest.mark.parametrize("hosts", [1, 4, 10, 20])
def test_a_search_asks_the_best_hosts_once_each(hosts):
    links = [link(str(i), AXES[0] + i / 4 * AXES[1]) for i in range(25)]
    search = answer_all(Search("me", AXES[0], [link("me", AXES[0]), *links[::-1]], hosts))
    assert list(search.answered) == [str(i) for i in range(hosts)]


def test_a_veiled_query_does_not_depend_on_the_text():
    host = link("h", topical(1, 5)[0])
    one, other = topical(2, 5, seed=1)
    assert VeiledSearch("me", one, []).query(host) == VeiledSearch("me", other, []).query(host)
    assert Search("me", one, []).query(host) == describer(one)
