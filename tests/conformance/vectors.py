"""The spec's byte-exact vectors, made by the peer's own code."""

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from overlay.wire.cards import Card, sign_card, sign_token
from overlay.wire.envelope import digest
from overlay.wire.frames import encode
from overlay.wire.identity import Identity, public_key
from overlay.wire.invites import write_invite
from overlay.wire.records import content_id, sign_record
from overlay.wire.schema.core_pb2 import Error, Frame, Invite, Letter, Post, React, Reaction

ALICE, BOB = Identity(bytes(range(32))), Identity(bytes(range(32, 64)))
POST = Post(author=ALICE.peer_id, nonce=bytes(16), created=1_800_000_000_000, text="Héllo 🌍", public=True)
POST_ID = content_id(POST.SerializeToString())
REACT = React(version=1_800_000_000_001, post=POST_ID, reactions=[Reaction(kind="like")]).SerializeToString()
LETTER = Letter(
    sender=BOB.peer_id, recipient=ALICE.peer_id, kind="React", body=REACT, reply_key=BOB.box_public
)
# Sealing is random, so this is one result of it. A test opens it.
ENVELOPE = bytes.fromhex(
    "da965ba972ad943b1be4096fd873b38438dc0f35312bbd60981dfa4cf6376d53ba84d66e0dd586cd87d732bd1b7e9b85542d"
    "c4a0d31e7c23af6988832984b6069ce19cc1a74b09f0e62ba45ae9733db24701e8239c1da372566b9573f934ea8c8c3b35df"
    "020b2c4c428728e66751e692a4ae9d8580a6ccedf92b23e4a6af81b0b7e6507034e038b08776899fa4ef0e6107f11bd59831"
    "b78c9f65120d4045c982788293e44dbcf173d80c0660c50351c4c64b1e2613d0299fd3a4c1775b4b5726ea6e309b8a7a1b98"
    "2822c1720aa39517af80d7aee58ea68cb5fa1a92864884485673dd9c8739a5f4926d3338e9341c3d0b0e2bd8c2c0f248c9bb"
    "174f5a81f0bb8c1df926e59921bb85b975725671b8c9996c67d0ada8eb56750862e03eccc5043e37d67a4664c9c4ec2e6b10"
    "1e17a43a620dd2d589a4048a6f3bf09ad3"
)


def values():
    card = sign_card(ALICE, Card(version=1, addrs=["/ip4/192.0.2.1/tcp/4001"]))
    token, post = sign_token(ALICE, nonce=bytes(8)), POST.SerializeToString()
    return {
        "alice.seed": ALICE.seed,
        "alice.public_key": public_key(ALICE.peer_id),
        "alice.peer_id": ALICE.peer_id,
        "alice.box_private": ALICE.box_key.private_bytes_raw(),
        "alice.box_key": ALICE.box_public,
        "bob.seed": BOB.seed,
        "bob.peer_id": BOB.peer_id,
        "card": card,
        "token": token,
        "invite": write_invite(
            ALICE, Invite(card=card, name="alice", secret=bytes(range(16)), token=token, version=2)
        ),
        "post": post,
        "post.id": POST_ID,
        "post.signature": ALICE.sign("post", post),
        "deletion.signature": ALICE.sign("deletion", POST_ID.encode()),
        "react": REACT,
        "react.digest": digest("React", REACT),
        "letter": sign_record(BOB, "letter", LETTER).SerializeToString(),
        "envelope": ENVELOPE,
        "frame.card_request": encode(Frame(id=1, card=b"")),
        "frame.error": encode(Frame(id=2, error=Error(code=4, reason="no"))),
        "picture": ChaCha20Poly1305(bytes(range(32))).encrypt(bytes(12), b"RIFF", None),
    }


def vectors():
    lines = (
        f"{name} = {value.hex() if isinstance(value, bytes) else value}" for name, value in values().items()
    )
    return "```text\n" + "\n".join(lines) + "\n```"
