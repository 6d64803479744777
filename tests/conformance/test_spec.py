"""The spec, the schema, the gate's table, the limits and the cases must agree."""

import re
from collections import Counter

import pytest

from overlay.conformance.case import collect
from overlay.conformance.keys import opened
from overlay.conformance.replica import Replica
from overlay.conformance.visitor import Target, Visitor
from overlay.history.keys import decrypt, key_id
from overlay.wire.envelope import REQUEST, unlock, unseal
from overlay.wire.errors import Code
from overlay.wire.kinds import Kind
from overlay.wire.primitives import Cipher
from overlay.wire.rules import TABLE
from overlay.wire.schema.core_pb2 import Collect, Mail
from overlay.wire.schema.history_pb2 import KeyCopies, Range
from overlay.wire.spaces import FIRST_POSITION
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


def test_every_kind_of_record_is_in_the_spec():
    assert [kind for kind in Kind if f"| {kind.value} | `{kind.name}` |" not in TEXT] == []


def test_every_message_has_a_case():
    cases = "".join(
        path.read_text("utf-8") for path in (spec.ROOT / "overlay/conformance/cases").glob("*.py")
    )
    assert [kind for kind in TABLE if not re.search(rf"\b{kind}\b", cases)] == []


def test_every_limit_that_is_named_exists():
    drawn = set(re.findall(r"^\| (?:\d+ \| )?`([A-Z_]+)` \|", TEXT, re.M))
    named = set(re.findall(r"`(MAX_[A-Z_]+|[A-Z_]+_(?:QUOTA|SECONDS|STORAGE|CHANGES))`", TEXT))
    assert named - drawn == set()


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
    values = vectors.values()
    assert unlock(Cipher(vectors.BOB.seed), REQUEST, values["keyed"]) == values["letter"]


def test_the_key_vectors_open():
    [secret] = opened(vectors.BOB, vectors.SPACE, [KeyCopies.FromString(vectors.COPY)])
    assert key_id(secret, vectors.ALICE.peer_id) == vectors.RECORD.header.key
    assert decrypt(Cipher(secret), vectors.RECORD) == vectors.POST.SerializeToString()


async def test_our_server_takes_the_record_vectors_and_agrees_on_their_digests(world):
    server, values = await world.start("server", server=True), vectors.values()
    async with world.network.transport()(vectors.ALICE) as transport:
        alice = Replica(Visitor(vectors.ALICE, transport, Target.at(server.addrs[0])), vectors.SPACE)
        alice.visitor.target.card = await alice.visitor.fetch_card()
        await alice.visitor.request(Collect(), Mail)
        assert (await alice.give(*vectors.RECORDS)).root == values["digest.root"]
        for width, name in ((1 << 32, "digest.part"), (1 << 40, "digest.leaf")):
            span = Range(start=FIRST_POSITION, end=FIRST_POSITION + width, digest=values[name])
            assert not (await alice.exchange(ranges=[span])).ranges
