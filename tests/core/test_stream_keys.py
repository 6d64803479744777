import pytest

from overlay.delivery.envelopes import Opener, Replier
from overlay.wire.envelope import address, seal, unseal
from overlay.wire.errors import Violation
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Frame

ALICE, BOB, MALLORY = (Identity(bytes([number]) * 32) for number in range(3))


def ends():
    opener = Opener(ALICE, BOB.peer_id)
    opener.box_key = BOB.box_public
    return opener, Replier(BOB, ALICE.peer_id)


def ask(opener, body):
    return opener.seal(address(ALICE, BOB.peer_id, "Ask", body))


def echo(replier, request):
    letter = replier.open(request)
    return replier.seal(letter.sender, "Answer", letter.body)


def test_requests_go_in_envelopes_until_a_reply_has_come_under_the_key():
    opener, replier = ends()
    early = [ask(opener, body) for body in (b"one", b"two")]
    assert opener.open(echo(replier, early[0]), "Answer") == b"one"
    late = ask(opener, b"three")
    assert [each.WhichOneof("content") for each in (*early, late)] == ["envelope", "envelope", "keyed"]
    assert [opener.open(echo(replier, each), "Answer") for each in (early[1], late)] == [b"two", b"three"]


def test_a_repeated_request_has_new_ciphertext_and_is_told_from_the_next():
    opener, replier = ends()
    bodies = [b"", b"same", b"same", b"other", bytes(1000), bytes(1000), b"same"]
    sent = set()
    for body in bodies:
        request = ask(opener, body)
        sent.add(request.SerializeToString())
        assert opener.open(echo(replier, request), "Answer") == body
    assert len(sent) == len(bodies)


def test_a_peer_that_ignores_the_key_keeps_getting_envelopes():
    opener, _ = ends()
    for body in (b"one", b"two"):
        letter = unseal(BOB, ask(opener, body).envelope, ALICE.peer_id)
        reply = seal(BOB, address(BOB, ALICE.peer_id, "Answer", letter.body), letter.reply_key)
        assert opener.open(Frame(envelope=reply), "Answer") == body


def test_an_opener_takes_no_reply_from_elsewhere():
    (opener, replier), (other, its_replier) = ends(), ends()
    opener.open(echo(replier, ask(opener, b"")), "Answer")
    forged = seal(MALLORY, address(MALLORY, ALICE.peer_id, "Answer", b""), ALICE.box_public)
    its_own_request, another_streams = ask(opener, b""), echo(its_replier, ask(other, b""))
    for reply in (its_own_request, another_streams, Frame(envelope=forged), Frame()):
        with pytest.raises(Violation):
            opener.open(reply, "Answer")
