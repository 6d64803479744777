"""A report: one HTML page that stands alone, a CSV file for each table, and the run's record as JSON."""

import base64
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from recsys.datasets.output import write_csv
from recsys.errors import UserError
from recsys.evaluation.metrics import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ccc; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
section, pre { overflow-x: auto }
figure { display: inline-block; width: 30rem; max-width: 100%; margin: 1rem 0; vertical-align: top }
img { width: 100% }
"""


@dataclass(frozen=True)
class Table:
    """Written to `name`.csv. The page shows it, or only links to it if it is not `shown`.

    An `Estimate` is three cells in the file, under three names in the header, and one cell on the page.
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    shown: bool = True


@dataclass(frozen=True)
class Line:
    """A curve, with a band between `low` and `high` if they are given."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()


@dataclass(frozen=True)
class Figure:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class Drawing:
    """A figure that is not made of curves."""

    title: str
    draw: Callable[["Axes"], None]


def prepare_folder(folder: Path) -> None:
    """Call this before a long run, so that a bad path costs no work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None


def write_report(
    folder: Path, title: str, record: Mapping[str, object], sections: Sequence[Table | Figure | Drawing]
) -> Path:
    """Write the report and return its page. `record` holds what a rerun needs; the version is added."""
    prepare_folder(folder)
    record_json = json.dumps({"version": version("p2pcf-overlay"), **record}, indent=2, ensure_ascii=False)
    (folder / "run.json").write_text(record_json + "\n", encoding="utf-8")
    for table in sections:
        if isinstance(table, Table):
            write_csv(folder / f"{table.name}.csv", table.header, map(_spread, table.rows))
    body = "\n".join(_table(part) if isinstance(part, Table) else _figure(part) for part in sections)
    page = folder / "index.html"
    page.write_text(
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n{body}\n"
        f'<h2>This run</h2><p><a href="run.json">run.json</a></p><pre>{escape(record_json)}</pre></html>\n',
        encoding="utf-8",
    )
    return page


def _spread(row: Sequence[object]) -> list[object]:
    return [part for cell in row for part in (cell if isinstance(cell, Estimate) else [cell])]


def _text(cell: object) -> str:
    return f"{cell:.4f}" if isinstance(cell, float) else escape(str(cell))


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    file = escape(f"{table.name}.csv")
    html = f'<h2>{escape(table.title)}</h2><p>{escape(table.note)} <a href="{file}">{file}</a></p>'
    if table.shown:
        first = next(iter(table.rows), table.header)
        header = [table.header[len(_spread(first[:column]))] for column in range(len(first))]
        html += f"<table>{row('th', header)}{''.join(row('td', cells) for cells in table.rows)}</table>"
    return f"<section>{html}</section>"


def _figure(figure: Figure | Drawing) -> str:
    import matplotlib.figure  # takes a second, which a run without figures should not pay

    # A fixed salt and no date make the same run give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "report", "text.parse_math": False}):
        drawing = matplotlib.figure.Figure(figsize=(5.5, 4), layout="constrained")
        if isinstance(figure, Drawing):
            figure.draw(drawing.add_subplot())
        else:
            _plot(figure, drawing.add_subplot(xlabel=figure.x_label, ylabel=figure.y_label))
        svg = io.BytesIO()
        drawing.savefig(svg, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    title = escape(figure.title)
    return f'<figure><figcaption>{title}</figcaption><img alt="{title}" src="{source}"></figure>'


def _plot(figure: Figure, axes: "Axes") -> None:
    for index, line in enumerate(figure.lines):
        (curve,) = axes.plot(line.x, line.y, marker="os^vDP"[index % 6], markersize=4, label=line.label)
        if len(line.low):
            axes.fill_between(line.x, line.low, line.high, color=curve.get_color(), alpha=0.1, linewidth=0)
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
