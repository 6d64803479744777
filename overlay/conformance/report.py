"""Results for people, for scripts and for CI."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

import click

from overlay.conformance.runner import Result
from recsys.console import printable

_MARKS = {"passed": ("pass", "green"), "failed": ("FAIL", "red"), "skipped": ("skip", "yellow")}


def _details(result: Result) -> list[str]:
    """A target's own words can be among them."""
    lines = {
        "passed": [],
        "failed": [f"expected: {result.expected}", f"actual:   {result.actual}"],
        "skipped": [result.actual],
    }
    return [printable(line).replace("\n", " ")[:400] for line in lines[result.outcome]]


def print_result(result: Result) -> None:
    mark, colour = _MARKS[result.outcome]
    click.echo(f"{click.style(mark, fg=colour)} {result.id:<9} {result.requirement}")
    for line in _details(result):
        click.echo(" " * 15 + line)


def summary(results: Sequence[Result]) -> dict[str, Any]:
    counts = Counter(result.outcome for result in results)
    totals = {"passed": counts["passed"], "failed": counts["failed"], "skipped": counts["skipped"]}
    return {**totals, "cases": [asdict(result) for result in results]}


def junit(results: Sequence[Result]) -> bytes:
    totals = summary(results)
    suite = ElementTree.Element(
        "testsuite", name="overlay-conformance", tests=str(len(results)),
        failures=str(totals["failed"]), skipped=str(totals["skipped"]),
    )  # fmt: skip
    for result in results:
        name, section = f"{result.id} {result.requirement}", result.id.rpartition(".")[0]
        case = ElementTree.SubElement(
            suite, "testcase", name=name, classname=section, time=f"{result.seconds:.3f}"
        )
        if result.outcome != "passed":
            tag = "failure" if result.outcome == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message="; ".join(_details(result)))
    document: bytes = ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
    return document
