import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overlay.wire import limits
from overlay.wire.envelope import seal, unseal
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, encode
from overlay.wire.identity import Identity
from overlay.wire.invites import pointed_at
from overlay.wire.rules import TABLE
from overlay.wire.schema.core_pb2 import Frame, Letter, Reaction

ALICE, BOB, MALLORY = (Identity(bytes([number]) * 32) for number in (1, 2, 3))
quick = settings(max_examples=60, derandomize=True, deadline=None)


@quick
@given(st.lists(st.binary(max_size=300), max_size=6), st.integers(1, 700))
def test_frames_survive_any_splitting(envelopes, step):
    frames = [Frame(id=number, envelope=envelope) for number, envelope in enumerate(envelopes)]
    data, splitter, bodies = b"".join(map(encode, frames)) + b"\0\0", Splitter(), []
    for start in range(0, len(data), step):
        splitter.feed(data[start : start + step])
        bodies += iter(splitter.next, None)
    assert [Frame.FromString(body) for body in bodies] == frames and splitter.held == 2


def test_an_oversized_frame_is_refused_from_its_header():
    splitter = Splitter()
    splitter.feed((limits.MAX_FRAME + 1).to_bytes(4))
    with pytest.raises(Violation, match="at most"):
        splitter.next()


@quick
@given(st.integers(0, 10_000), st.integers(0, 7))
def test_an_envelope_with_any_bit_changed_is_refused(place, bit):
    letter = Letter(sender=ALICE.peer_id, recipient=BOB.peer_id, body=b"secret")
    envelope = bytearray(seal(ALICE, letter, BOB.box_public))
    assert unseal(BOB, bytes(envelope), ALICE.peer_id) == letter and b"secret" not in envelope
    envelope[place % len(envelope)] ^= 1 << bit
    with pytest.raises(Violation):
        unseal(BOB, bytes(envelope))


@pytest.mark.parametrize(
    "signer, recipient, connection",
    [(MALLORY, BOB, ALICE), (ALICE, MALLORY, ALICE), (ALICE, BOB, MALLORY)],
    ids=["forged", "misaddressed", "passed on"],
)
def test_a_letter_binds_its_sender_and_its_recipient(signer, recipient, connection):
    envelope = seal(signer, Letter(sender=ALICE.peer_id, recipient=recipient.peer_id), BOB.box_public)
    with pytest.raises(Violation) as violation:
        unseal(BOB, envelope, connection.peer_id)
    assert violation.value.code == Code.BAD_SIGNATURE


def test_only_a_message_to_the_author_can_hold_a_reaction_and_it_names_nobody():
    def holds_reaction(message):
        inner = [field.message_type for field in message.fields if field.message_type]
        return message is Reaction.DESCRIPTOR or any(map(holds_reaction, inner))

    [rule] = [rule for rule in TABLE.values() if holds_reaction(rule.message.DESCRIPTOR)]
    assert not any(holds_reaction(rule.reply.DESCRIPTOR) for rule in TABLE.values())
    assert rule.recipient.name == "author"
    assert list(rule.message.DESCRIPTOR.fields_by_name) == ["version", "post", "reactions", "uncounted"]
    assert list(Reaction.DESCRIPTOR.fields_by_name) == ["kind", "text"]


def test_an_invite_opens_a_private_network_only_if_it_has_no_wider_address():
    loopback, home, name = "/ip4/127.0.0.1/tcp/1", "/ip4/192.168.1.2/tcp/1", "/dns4/feed.example.org/tcp/1"
    assert pointed_at([loopback, home, name]) == [name]
    assert pointed_at([loopback, home]) == [home]
    assert pointed_at([loopback]) == [loopback]


def test_a_splitter_keeps_no_more_than_it_says_that_it_holds():
    splitter = Splitter()
    tracemalloc.start()
    splitter.feed(encode(Frame(card=bytes(200_000))) + b"\0")
    assert splitter.next()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert splitter.held == 1 and kept < 50_000
