"""The spec, the schema, the gate's table, the limits and the cases must agree."""

import re
from collections import Counter

import pytest

from overlay.conformance.case import collect
from overlay.wire.envelope import unseal
from overlay.wire.errors import Code
from overlay.wire.rules import TABLE
from tests.conformance import spec, vectors

TEXT = "\n".join(page.read_text("utf-8") for page in spec.PAGES)
REQUIREMENTS = spec.REQUIREMENT.findall(TEXT)


@pytest.mark.parametrize("page", spec.PAGES, ids=lambda page: page.name)
def test_drawn_parts_are_current(page):
    text = page.read_text("utf-8")
    assert text == spec.redrawn(text), "run: python -m tests.conformance.spec"


def test_every_message_and_row_is_in_the_spec():
    names = [name for file in spec.SCHEMAS.glob("*.proto") for name in spec.definitions(file.stem)]
    assert set(TABLE) <= set(names)
    assert [name for name in names if not re.search(rf"^(message|enum) {name} ", TEXT, re.M)] == []
    assert [kind for kind, rule in TABLE.items() if f"| `{kind}` | `{rule.protocol}` |" not in TEXT] == []


def test_every_error_code_is_in_the_spec():
    assert [code for code in Code if f"| {code.value} | `{code.name}` |" not in TEXT] == []


def test_every_chapter_is_linked():
    main = spec.PAGES[0].read_text("utf-8")
    assert [page.name for page in spec.PAGES[1:] if f"(protocol/{page.name})" not in main] == []


def test_every_must_is_numbered_once_and_has_a_case():
    assert [number for number, times in Counter(n for n, _ in REQUIREMENTS).items() if times > 1] == []
    assert "MUST" not in spec.REQUIREMENT.sub("", TEXT).replace("MUST, SHOULD and MAY", "")
    checked = {case.section for case in collect() if not case.should}
    assert [number for number, text in REQUIREMENTS if "MUST" in text and number not in checked] == []


def test_every_case_is_distinct_and_checks_a_requirement():
    cases, requirements = collect(), dict(REQUIREMENTS)
    assert len({case.requirement for case in cases}) == len(cases)
    word = {True: "SHOULD", False: "MUST"}
    assert [case.id for case in cases if word[case.should] not in requirements.get(case.section, "")] == []


def test_the_envelope_vector_opens():
    assert unseal(vectors.ALICE, vectors.ENVELOPE, vectors.BOB.peer_id) == vectors.LETTER
