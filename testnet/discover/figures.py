"""The paper's Figures 1 to 4, redrawn from its own algorithm on random describers."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, breadth_first_tree, depth_first_order, shortest_path

from recsys.describers.paper import ALPHA, JUMP, PRINTED_ALPHA, STEP_TIME, PaperNetwork
from recsys.evaluation.progress import with_progress
from recsys.evaluation.report import Drawing, Figure, Line, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POSTS = 15
_STEPS = 100
_EVERY = 5
_PICTURED = 200


@dataclass(frozen=True)
class Setting:
    hosts: int = 2500
    bits: int = 4
    jump: int = JUMP
    alpha: float = ALPHA

    def network(self, seed: int) -> PaperNetwork:
        describers = np.random.default_rng([seed, 1]).random((self.hosts * POSTS, self.bits)) < 0.5
        return PaperNetwork(describers, self.hosts, seed, self.alpha, self.jump)


@dataclass(frozen=True)
class Run:
    rates: list[float]
    traffic: list[float]
    travelling: float
    top_load: int


_JUMPS = {f"jump {jump}": Setting(jump=jump) for jump in (1, 3, 5, 7)}
_LENGTHS = {f"{bits} bits": Setting(bits=bits) for bits in (3, 4, 5, 6)}
_LENGTHS["4 bits, α = 2"] = Setting(alpha=PRINTED_ALPHA)
_SIZES = {f"{hosts:,} hosts": Setting(hosts=hosts) for hosts in (1000, 2000, 4000, 8000, 16000)}


def run(setting: Setting, seed: int) -> Run:
    network = setting.network(seed)
    rates, traffic = [network.similarity_rate()], [0.0]
    for _ in range(_STEPS // _EVERY):
        traffic.append(float(np.mean([network.step() for _ in range(_EVERY)])))
        rates.append(network.similarity_rate())
    top_load = int(np.bincount(network.places[network.held]).max())
    return Run(rates, traffic, 1 - float(network.held.mean()), top_load)


def redraw(seed: int) -> tuple[dict[str, float], list[Drawing | Figure | Table]]:
    """The final similarity rate of each setting, and the report's sections."""
    labelled = _JUMPS | _LENGTHS | _SIZES
    settings = list(dict.fromkeys(labelled.values()))
    runs = {setting: run(setting, seed) for setting in with_progress(settings, "The paper's figures")}
    times = range(0, _STEPS * STEP_TIME + 1, _EVERY * STEP_TIME)

    def figure(title: str, measure: str, group: dict[str, Setting], field: str) -> Figure:
        lines = [Line(label, times, getattr(runs[setting], field)) for label, setting in group.items()]
        return Figure(title, "time units", measure, lines)

    ends = {label: runs[setting] for label, setting in labelled.items()}
    return {label: round(end.rates[-1], 4) for label, end in ends.items()}, [
        Drawing(
            "Figure 1a: 200 hosts at the start; 3 bits are red, green and blue", partial(_picture, seed, 0)
        ),
        Drawing("Figure 1b: the same hosts after 50,000 time units", partial(_picture, seed, _STEPS // 2)),
        figure(
            "Figure 2: traffic, by the length of a jump", "hops per host and time unit", _JUMPS, "traffic"
        ),
        figure("Figure 3: sorting, by the length of a describer", "similarity rate", _LENGTHS, "rates"),
        figure("Figure 4: sorting, by the size of the network", "similarity rate", _SIZES, "rates"),
        Table(
            "paper",
            "The paper's algorithm",
            ["setting", "first similarity rate", "last", "share still travelling", "top load"],
            [
                [label, end.rates[0], end.rates[-1], end.travelling, end.top_load]
                for label, end in ends.items()
            ],
            f"Unless a row says otherwise: 2,500 hosts, 4 bits, jumps of {JUMP} hops and α = {ALPHA}.",
        ),
    ]


def _picture(seed: int, steps: int, axes: "Axes") -> None:
    """Each host in the colour of its mean describer, as large as its load, in rings around one host."""
    setting = Setting(bits=3)
    network = setting.network(seed)
    for _ in range(steps):
        network.step()
    part = breadth_first_order(network.graph, setting.hosts - 1)[0][:_PICTURED]
    graph = network.graph[part][:, part]
    tree = breadth_first_tree(graph, 0)
    angles = depth_first_order(tree, 0)[0].argsort() * 2 * np.pi / len(part)
    points = shortest_path(tree, indices=0) * np.exp(1j * angles)
    ends = points[np.array(graph.nonzero())]
    axes.plot(ends.real, ends.imag, color="0.85", linewidth=0.3, zorder=0)
    held = [network.describers[network.held & (network.places == host)] for host in part]
    colours = [bits.sum(axis=0) / max(len(bits), 1) for bits in held]
    axes.scatter(
        points.real, points.imag, [3 * len(bits) for bits in held], colours, edgecolors="0.5", lw=0.3
    )
    axes.set_axis_off()
