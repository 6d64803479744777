"""`overlay-testnet discover`, with a stand-in for the model."""

import json

import pytest
from click.testing import CliRunner

from recsys.errors import UserError
from testnet.discover import figures, peers, texts
from testnet.discover.command import discover
from tests.discover.topics import WordModel

LINES = [f"café{number % 7} topic{number % 11} post{number}" for number in range(70)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    for module in (texts, peers):
        monkeypatch.setattr(module, "Model", lambda folder: WordModel())
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *args, **options: tmp_path)
    (tmp_path / "posts.txt").write_text("\n".join(LINES), encoding="utf-8")
    common = [
        "--texts",
        str(tmp_path / "posts.txt"),
        "--model",
        str(tmp_path),
        "--queries",
        "4",
        "--rounds",
        "16",
    ]
    return lambda *args: CliRunner().invoke(discover, [*common, *args], catch_exceptions=False).stdout


def test_a_few_real_peers_find_what_the_simulator_finds(run):
    result = json.loads(run("--hosts", "3", "--json"))
    assert not result["simulated"]
    assert result["recall_at_10"]["10"] >= 0.9
    simulated = result["searches"]["ours, simulated"]
    assert result["recall_at_10"]["20"] == pytest.approx(simulated["recall_at_10"]["20"], abs=0.05)
    assert 1 <= result["max_load_vs_mean"] < 2.5


def test_the_report_plots_recall_and_the_paper_s_figures(run, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "_STEPS", 5)
    assert "Text: posts.txt" in run("--hosts", "4", "--simulate", "--report", str(tmp_path / "report"))
    page = (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    for title in ("Recall by hosts", "Figure 1a", "Figure 1b", "Figure 2", "Figure 3", "Figure 4"):
        assert f"<figcaption>{title}" in page
    rates = json.loads((tmp_path / "report" / "run.json").read_text(encoding="utf-8"))[
        "paper_similarity_rate"
    ]
    assert rates["16,000 hosts"] == pytest.approx(rates["1,000 hosts"], abs=0.03)


def test_too_few_texts_are_counted(run):
    with pytest.raises(UserError, match="needs 79 different texts, and there are 70"):
        run("--hosts", "5")


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n\n"])
def test_a_file_from_any_editor_gives_the_same_texts(tmp_path, ending):
    (tmp_path / "posts.txt").write_bytes((ending.join(LINES) + ending).encode("utf-8-sig"))
    assert texts.read(tmp_path / "posts.txt") == LINES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "posts.txt").write_bytes("\n".join(LINES).encode(encoding))
    with pytest.raises(UserError, match="not UTF-8"):
        texts.read(tmp_path / "posts.txt")
