import sys

import pytest

from recsys.errors import UserError
from recsys.p2pcf import load_ranker


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("privat", {}, "no ranker called 'privat'. Use private, paper"),
        ("no_such_module:Mine", {}, "No module named"),
        ("json:Mine", {}, "no attribute 'Mine'"),
        ("json:JSONDecoder", {}, "subclass of recsys.p2pcf.Ranker"),
        ("paper", {"minsim": "1"}, "It has: .*min_sim"),
        ("private", {"sees_private": "1"}, "no parameter"),
        ("paper", {"min_sim": "nan"}, "not a valid min_sim"),
        ("paper", {"new_views": "1.5"}, "not a valid new_views"),
        ("private", {"newest": "-1"}, "not a valid newest"),
    ],
)
def test_a_mistake_names_its_cause(name, settings, cause):
    with pytest.raises(UserError, match=cause):
        load_ranker(name, settings)


def test_a_setting_changes_one_instance_only():
    assert load_ranker("paper", {"min_sim": "0.5"}).min_sim == 0.5 != load_ranker("paper").min_sim


def test_a_ranker_in_the_current_folder_is_found(tmp_path, monkeypatch):
    source = "from recsys.p2pcf import Ranker\nclass Mine(Ranker):\n    tilt = 1.0\n    bold = False\n"
    (tmp_path / "folder_ranker.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    ranker = load_ranker("folder_ranker:Mine", {"tilt": "-2", "bold": "True"})
    assert (ranker.name, ranker.tilt, ranker.bold) == ("folder_ranker:Mine", -2.0, True)
