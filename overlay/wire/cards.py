"""A card says how to reach a peer. A token lets its holder leave mail for one."""

from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity, public_key
from overlay.wire.records import check_count, check_size, open_record, parse, sign_record
from overlay.wire.schema.core_pb2 import Card, Signed, Token

__all__ = ["Card", "open_card", "open_token", "sign_card", "sign_token", "split_address"]


def sign_card(identity: Identity, card: Card) -> bytes:
    """Fills in the id and the key of `card`, and signs it."""
    card.peer_id = identity.peer_id
    card.box_key = identity.box_public
    return sign_record(identity, "card", card).SerializeToString()


def open_card(data: bytes) -> Card:
    check_size("card", data, limits.MAX_CARD)
    card = open_record(Card, "card", parse(Signed, data), "peer_id")
    check_count("addresses", len(card.addrs), limits.MAX_ADDRS)
    check_count("mailboxes", len(card.mailboxes), limits.MAILBOXES)
    check_count("protocols", len(card.speaks), limits.MAX_SPOKEN)
    if len(card.box_key) != 32 or card.version > limits.MAX_VERSION:
        raise Violation(Code.MALFORMED, "the card's key or version is out of range")
    for mailbox in card.mailboxes:
        split_address(mailbox)
    return card


def split_address(address: str) -> tuple[str, str]:
    """The peer id at the end of a multiaddr, and what comes before it."""
    before, _, peer = address.rpartition("/p2p/")
    public_key(peer)
    return peer, before


def sign_token(identity: Identity, holder: str = "", nonce: bytes = b"", published: bool = False) -> bytes:
    token = Token(owner=identity.peer_id, holder=holder, nonce=nonce, published=published)
    return sign_record(identity, "token", token).SerializeToString()


def open_token(data: bytes) -> Token:
    check_size("token", data, limits.MAX_CARD)
    return open_record(Token, "token", parse(Signed, data), "owner")
