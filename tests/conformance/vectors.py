"""The spec's byte-exact vectors, which `test_spec.py` also puts to our peer.

This file runs in a browser too.
"""

from overlay.conformance import ranges
from overlay.conformance.keys import Key
from overlay.wire import spaces
from overlay.wire.cards import Card, sign_card, sign_token
from overlay.wire.circles import circle_id
from overlay.wire.envelope import REQUEST, digest
from overlay.wire.frames import encode
from overlay.wire.identity import Identity, public_key
from overlay.wire.invites import write_invite
from overlay.wire.kinds import Kind, Sort
from overlay.wire.primitives import Cipher
from overlay.wire.records import content_id, sign_record
from overlay.wire.schema.core_pb2 import Error, Frame, Invite, Letter, React, Reaction
from overlay.wire.schema.history_pb2 import Header, RosterChange
from overlay.wire.schema.social_pb2 import Post
from overlay.wire.spaces import FIRST_POSITION, FIRST_STEP, Parsed, Space, mark

ALICE, BOB = Identity(bytes(range(32))), Identity(bytes(range(32, 64)))
POST = Post(author=ALICE.peer_id, nonce=bytes(16), created=1_800_000_000_000, text="Héllo 🌍")
POST_ID = content_id(POST.SerializeToString())
REACT = React(version=1_800_000_000_001, post=POST_ID, reactions=[Reaction(kind="like")]).SerializeToString()
LETTER = Letter(
    sender=BOB.peer_id, recipient=ALICE.peer_id, kind="React", body=REACT, reply_key=BOB.box_public
)
SPACE, KEY = Space(Sort.FRIENDS, ALICE.peer_id), Key(ALICE.peer_id, bytes(range(64, 96)))
THREAD, _NONCE = mark(ALICE.peer_id, bytes.fromhex(POST_ID)), bytes(range(12))


def _record(body, **header):
    return Parsed(spaces.sign_record(ALICE, Header(space=SPACE.id, **header), body))


PASS = _record(
    RosterChange(person=BOB.public, tag=bytes(16), epoch=1).SerializeToString(), kind=Kind.ADD, step=1
)
RECORD = _record(
    _NONCE + Cipher(KEY.secret).encrypt(_NONCE, POST.SerializeToString(), ALICE.public),
    kind=Kind.POST, step=FIRST_STEP, key=KEY.id, marks=[THREAD],
)  # fmt: skip
DELETION = _record(b"", kind=Kind.DELETE, step=FIRST_STEP + 256, marks=[THREAD], topic=bytes.fromhex(POST_ID))
RECORDS = PASS, RECORD, DELETION

# Sealing is random, so each of these is one result of it. A test opens them.
COPY = bytes.fromhex(
    "0a107765901a86dddacf35c8ff875775f7d0120829acbae141bccaf01a5063291f7353e6a9ce963eb03d1fc80ff5e60d95ce"
    "10c5b15055784cb6392bb51721a6e5ffd4b21660e046b3c4fbd319d4b46a431d585af4a176f497dc0f35b4cad6283c3caafd"
    "721b6b4905ae0d46ecdb"
)
ENVELOPE = bytes.fromhex(
    "f3c0b83976c199f1c51fce01be049664d8ad987d95743365cd279cff780d7256b90f8bd39502652bb24261e0ce9666c46823"
    "ae01e0ef5bab19943b545e264de05b85c5af9b16ef942c9e41cdeeb3c331e48c9fbe1cee8cf5e1d57841851534e701d8b452"
    "2c463cef3a852a272e5ad9bb7fa7ca482e37cd1f8ea9862ed9d870ba7ea7325ae221ccf8c8d7cf1f81b1ec9d0f21081d3730"
    "61d4787fa4598b096c7b6bd4c7106df79a4eede8bba29b4597a7a0a3f7ed207db2e5509ecb6b1eda4abc4cf40518ef172e2d"
    "942c63f7a21dc0a25910a65d09bd9e77cb1edfd6ae16fb5fe260d6cf2e9f289232b7ea1053edb37c709e9719d2e9334ba77f"
    "b3e31eb8ce06d87585cea64114b1a1d87012f908b0fbcb0d3e8b868ca08b33d7566136b29da293f4fcddb1998a721a8a51d4"
    "151815ad0f50cf89ab53b2f173203e1f63"
)


def values():
    card = sign_card(ALICE, Card(version=1, addrs=["/ip4/192.0.2.1/tcp/4001"]))
    token, post = sign_token(ALICE, nonce=bytes(8)), POST.SerializeToString()
    circle = circle_id(ALICE.peer_id, f"{'0' * 32} Choir")
    letter = sign_record(BOB, "letter", LETTER).SerializeToString()
    return {
        "alice.seed": ALICE.seed,
        "alice.public_key": public_key(ALICE.peer_id),
        "alice.peer_id": ALICE.peer_id,
        "alice.box_private": ALICE.derive("box"),
        "alice.box_key": ALICE.box_public,
        "bob.seed": BOB.seed,
        "bob.peer_id": BOB.peer_id,
        "card": card,
        "token": token,
        "invite": write_invite(ALICE, Invite(card=card, name="alice", secret=bytes(range(16)), token=token)),
        "post": post,
        "post.id": POST_ID,
        "react": REACT,
        "react.digest": digest("React", REACT),
        "letter": letter,
        "envelope": ENVELOPE,
        "keyed": _NONCE + Cipher(BOB.seed).encrypt(_NONCE, letter, REQUEST),
        "frame.card_request": encode(Frame(id=1, card=b"")),
        "frame.error": encode(Frame(id=2, error=Error(code=4, reason="no"))),
        "picture": Cipher(bytes(range(32))).encrypt(bytes(12), b"RIFF", b""),
        "space.id": SPACE.id,
        "circle.space.id": Space(Sort.CIRCLE, ALICE.peer_id, bytes.fromhex(circle)).id,
        "pass": PASS.data,
        "key.secret": KEY.secret,
        "key.id": KEY.id,
        "key.left_out": KEY.left_out(BOB.peer_id),
        "bob.device_box_key": BOB.device_box.public,
        "key.copy": COPY,
        "post.mark": THREAD,
        "post.encrypted": RECORD.body,
        "record": RECORD.data,
        "record.id": RECORD.id,
        "record.item": ranges.item(RECORD),
        "deletion": DELETION.data,
        "digest.part": ranges.digest(RECORDS, FIRST_POSITION, FIRST_POSITION + (1 << 32)),
        "digest.leaf": ranges.digest(RECORDS, FIRST_POSITION, FIRST_POSITION + ranges.LEAF),
        "digest.root": ranges.root(RECORDS),
    }


def vectors():
    lines = (
        f"{name} = {value.hex() if isinstance(value, bytes) else value}" for name, value in values().items()
    )
    return "```text\n" + "\n".join(lines) + "\n```"
