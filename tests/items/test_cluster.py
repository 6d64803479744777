import os

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from recsys.cli.items import items
from recsys.errors import UserError
from recsys.items.cluster import open_cluster
from recsys.items.model import ItemModel
from tests.items.samples import random_ratings, write_ratings

RATINGS = random_ratings(0, 1500, 300, 40_000)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("formula", ["sum", "paper"])
def test_dask_writes_the_same_file(address, tmp_path, formula):
    command = [write_ratings(tmp_path / "ratings.csv", RATINGS), "--formula", formula, "--out"]
    for rest in ([str(tmp_path / "here")], [str(tmp_path / "there"), "--scheduler", address]):
        CliRunner().invoke(items, command + rest, catch_exceptions=False)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_worker_that_dies_mid_run_changes_nothing(address, tmp_path):
    grave = tmp_path / "died"

    class Mortal:
        def __init__(self, cluster):
            self.cluster, self.count = cluster, cluster.count

        def map(self, run, job, blocks):
            def run_or_die(job, block):
                if block == blocks[0] and not grave.exists():
                    grave.touch()
                    os._exit(1)
                return run(job, block)

            return self.cluster.map(run_or_die, job, blocks)

    with open_cluster(address) as cluster:
        picks = ItemModel(RATINGS, workers=Mortal(cluster)).recommend()
    expected = ItemModel(RATINGS).recommend()
    assert grave.exists()
    assert np.array_equal(picks.item, expected.item) and np.array_equal(picks.score, expected.score)


def test_a_cluster_that_cannot_work_says_so():
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        idle = cluster.scheduler_address
        with pytest.raises(UserError, match="has no workers"), open_cluster(idle, wait=1):
            pass
    with pytest.raises(UserError, match="No Dask scheduler answers"), open_cluster(idle, wait=0.2):
        pass
