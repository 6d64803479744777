"""One run: every way of searching on the same posts and queries, and the report."""

from dataclasses import dataclass
from pathlib import Path

from recsys.console import printable
from recsys.describers.vectors import Floats
from recsys.evaluation.report import Figure, Line, Table, write_report
from testnet.discover import figures, texts
from testnet.discover.figures import POSTS
from testnet.discover.recall import CONTACTS, DEAD_SHARE, Benchmark, Curve

_HEADER = ("search", "recall in 10 hosts", "in 20", "mean load", "top load")


@dataclass(frozen=True)
class Plan:
    hosts: int
    real: bool
    queries: int
    rounds: int
    seed: int
    texts: Path | None
    model: Path | None


class Outcome:
    """`ways` holds each way's recall and its hosts' loads. The first is the headline."""

    def __init__(self, plan: Plan, ways: dict[str, tuple[Curve, Floats]], costs: dict[str, float]) -> None:
        self._plan, self._ways = plan, ways
        self._text = printable(plan.texts.name) if plan.texts else texts.BUILT_IN
        measures = {
            name: {
                "recall_at_10": curve,
                "max_load_vs_mean": round(float(loads.max() / loads.mean()), 3),
                "mean_load": round(float(loads.mean()), 2),
            }
            for name, (curve, loads) in ways.items()
        }
        self.record: dict[str, object] = {
            **next(iter(measures.values())),
            "simulated": not plan.real,
            "hosts": plan.hosts,
            "posts": plan.hosts * POSTS,
            "queries": plan.queries,
            "rounds": plan.rounds,
            "seed": plan.seed,
            "text": self._text,
            "searches": measures,
            **costs,
        }
        self._rows = [
            (name, curve[10], curve[20], round(loads.mean()), int(loads.max()))
            for name, (curve, loads) in ways.items()
        ]

    def summary(self) -> str:
        plan = self._plan
        lines = [
            f"{plan.hosts:,} hosts with {POSTS} posts each, and {plan.queries:,} queries.",
            f"Text: {self._text}.",
            "Recall@10 is against exact search, and load is in posts.\n",
            "{:<32}{:>20}{:>8}{:>12}{:>12}".format(*_HEADER),
            *("{:<32}{:>20.3f}{:>8.3f}{:>12,}{:>12,}".format(*row) for row in self._rows),
        ]
        return "\n".join(lines)

    def write(self, folder: Path) -> Path:
        self.record["paper_similarity_rate"], redrawn = figures.redraw(self._plan.seed)
        lines = [Line(name, CONTACTS, list(curve.values())) for name, (curve, _) in self._ways.items()]
        points = [(line.label, *point) for line in lines for point in zip(line.x, line.y, strict=True)]
        sections: list[Table | Figure] = [
            Table("searches", "Recall@10 against exact search", _HEADER, self._rows, f"Text: {self._text}."),
            Figure("Recall by hosts contacted", "hosts contacted", "recall@10", lines),
            Table("recall", "The curves", ("search", "hosts", "recall_at_10"), points, shown=False),
        ]
        return write_report(folder, "Discover", self.record, [*sections, *redrawn])


def measure(plan: Plan) -> Outcome:
    posts = plan.hosts * POSTS
    sample = texts.draw(
        texts.read(plan.texts) if plan.texts else texts.built_in(), posts + plan.queries, plan.seed
    )
    vectors = texts.embed(sample, plan.model)
    benchmark = Benchmark(vectors[:posts], vectors[posts:], plan.hosts, plan.seed)
    ways = {}
    costs: dict[str, float] = {}
    if plan.real:
        from testnet.discover import peers

        curve, loads, costs = peers.measure(benchmark, sample, plan.rounds, plan.model)
        ways["ours, on real peers"] = curve, loads
    simulation = benchmark.settle(plan.rounds)
    ways["ours, simulated"] = benchmark.ours(simulation), simulation.loads()
    ways[f"ours, {DEAD_SHARE:.0%} of hosts dead"] = (
        benchmark.ours_with_dead_hosts(simulation),
        simulation.loads(),
    )
    ways["LSH buckets"] = benchmark.lsh()
    ways["the paper's walk"] = benchmark.paper_walk()
    ways["random hosts"] = benchmark.random_hosts()
    return Outcome(plan, ways, costs)
