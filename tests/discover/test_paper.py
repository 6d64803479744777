"""The published algorithm."""

from itertools import combinations, islice

import numpy as np
import pytest

from recsys.describers import paper
from testnet.discover.figures import Setting, run


def test_the_formulas_match_values_worked_by_hand():
    assert paper.similarity(np.array([1, 0.75, 0.2])) == pytest.approx([1, 0.5, 0])
    assert paper.similarity(np.array([0.0]), paper.PRINTED_ALPHA) == pytest.approx([0.5])
    assert paper.send_probability(np.array([0, 0.4])) == pytest.approx([1, 0.04])
    assert paper.deposit_probability(np.array([0, 0.5])) == pytest.approx([0, 0.25])


def test_the_similarity_rate_is_the_mean_cosine_of_every_pair_in_a_region():
    network = Setting(hosts=12).network(0)
    network.step()
    rates = []
    for host in range(12):
        region = [host, *network.graph[[host]].indices]
        held = network.describers[network.held & np.isin(network.places, region)].astype(float)
        pairs = [a @ b / max(np.sqrt(a.sum() * b.sum()), 1) for a, b in combinations(held, 2)]
        rates.append(np.mean(pairs))
    assert network.similarity_rate() == pytest.approx(np.mean(rates), abs=1e-5)


def test_the_graph_has_a_mean_degree_of_four_and_hubs():
    degrees = paper.scale_free(1000, np.random.default_rng(0)).sum(axis=0)
    assert degrees.mean() == pytest.approx(4, abs=0.02)
    assert degrees.max() > 40


def test_describers_sort_alike_at_any_size_but_not_with_the_printed_alpha():
    small, large = (run(Setting(hosts=hosts), 0).rates for hosts in (500, 2000))
    assert small[0] == pytest.approx(0.45, abs=0.01)
    assert large[-1] > 0.68
    assert small[-1] == pytest.approx(large[-1], abs=0.03)
    assert run(Setting(hosts=500, alpha=paper.PRINTED_ALPHA), 0).rates[-1] < 0.47


def test_the_walk_steps_to_the_neighbour_most_like_the_target():
    network = Setting(hosts=50).network(0)
    target, means = np.array([True, False, False, True]), network.representatives()
    first, second = islice(network.walk(7, target, means), 2)
    assert first == max(network.graph[[7]].indices, key=lambda host: means[host] @ target)
    assert second != 7
    assert network.graph[first, second]
