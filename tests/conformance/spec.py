"""The parts of the spec that are drawn from the code. `python -m tests.conformance.spec` redraws them.

A drawn part lies between `<!-- KIND ARGUMENTS -->` and `<!-- end -->`.
"""

import importlib
import re
from pathlib import Path

from overlay.wire.kinds import RECORDS, Writer, merge_of
from tests.conformance.vectors import vectors

ROOT = Path(__file__).parents[2]
SCHEMAS = ROOT / "overlay/wire/schema"
PAGES = [ROOT / "docs/protocol.md", *sorted((ROOT / "docs/protocol").glob("*.md"))]

BLOCK = re.compile(r"^<!-- (?!end)(\w+) ?([^\n]*?) -->\n.*?^<!-- end -->$", re.M | re.S)
REQUIREMENT = re.compile(r"^- \*\*(\d+\.\d+)\*\* (.*(?:\n  .*)*)", re.M)
_DEFINITION = re.compile(r"(?:^//.*\n)*^(?:message|enum) (\w+) \{(?:\}|\n(?:.*\n)*?\})", re.M)
_CONSTANT = re.compile(r"^([A-Z][A-Z_]*) = [^#\n]*(?:# (.*))?$", re.M)


def definitions(service):
    return {
        found[1]: found[0]
        for found in _DEFINITION.finditer((SCHEMAS / f"{service}.proto").read_text("utf-8"))
    }


def schema(service, *names):
    """The named messages of a schema file, or all of them."""
    found = definitions(service)
    return "```proto\n" + "\n\n".join(found[name] for name in names or found) + "\n```"


def gate(service):
    rules = importlib.import_module(f"overlay.wire.rules.{service}").RULES
    rows = [
        (
            f"`{r.kind}`",
            f"`{r.protocol}`",
            r.sender.name,
            r.recipient.name,
            f"`{r.reply.__name__}`",
            "yes" * r.durable,
        )
        for r in rules
    ]
    roles = dict.fromkeys(role for rule in rules for role in (rule.sender, rule.recipient))
    return "\n\n".join(
        [
            _table(("Message", "Protocol", "The sender is", "The recipient is", "Reply", "Durable"), rows),
            _table(("Role", "Held by"), [(role.name, role.meaning) for role in roles]),
        ]
    )


def kinds():
    rows = [
        (
            str(rule.kind.value),
            f"`{rule.kind.name}`",
            f"`{rule.body.__name__}`" if rule.body else "none",
            ", ".join(sort.name.lower() for sort in sorted(rule.sorts)),
            (
                f"{Writer.ORGANISER.value}; or a circle's member, of itself"
                if rule.writer is Writer.ORGANISER_OR_SELF
                else rule.writer.value
            ),
            merge_of(rule.kind).value,
        )
        for rule in RECORDS.values()
    ]
    return _table(("Kind", "Name", "Body", "Spaces", "Written by", "Merge"), rows)


def limits(module):
    """Each constant of a module, with the comment at the end of its line."""
    loaded = importlib.import_module(module)
    constants = _CONSTANT.findall(Path(loaded.__file__).read_text("utf-8"))
    rows = [
        (f"`{name}`", f"{getattr(loaded, name):,}", meaning)
        for name, meaning in constants
        if name not in ("KIB", "MIB", "DAY")
    ]
    return _table(("Limit", "Value", "Of"), rows)


def _table(head, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows))


def redrawn(text):
    drawers = {"schema": schema, "gate": gate, "kinds": kinds, "limits": limits, "vectors": vectors}

    def draw(block):
        return f"{block[0].splitlines()[0]}\n{drawers[block[1]](*block[2].split())}\n<!-- end -->"

    return BLOCK.sub(draw, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(redrawn(page.read_text("utf-8")), "utf-8", newline="\n")
