"""An invite as text that survives being pasted."""

import base64
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from itertools import accumulate

from overlay.wire import limits
from overlay.wire.cards import Card, open_card, split_address
from overlay.wire.errors import Violation
from overlay.wire.records import check_count, check_size, parse
from overlay.wire.schema.core_pb2 import Invite
from recsys.errors import UserError

PREFIX = "p2pcf1"
MAX_CHARACTERS = 16 * limits.KIB
_MAX_LINES = 256
_TEXT = re.compile(PREFIX + r":([A-Za-z0-9_\s-]+)")


def write_invite(invite: Invite) -> str:
    body = invite.SerializeToString()
    return f"{PREFIX}:" + base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")


def read_invite(text: str) -> tuple[Invite, Card]:
    """The invite in `text`, which may be a link, broken over lines or among other words, and its card."""
    found = _TEXT.search(text[:MAX_CHARACTERS])
    if not found:
        raise UserError(f"That is not an invite, which starts with '{PREFIX}:'. Ask your friend for one.")
    # Only the checksum can tell a further line of the invite from the words after it.
    for encoded in accumulate(found[1].split()[:_MAX_LINES]):
        with suppress(ValueError, Violation):
            return _decode(base64.urlsafe_b64decode(encoded + "=="))
    raise UserError("That invite is cut short or damaged. Copy all of it, or ask for a new one.")


def _decode(data: bytes) -> tuple[Invite, Card]:
    if data[-4:] != _checksum(data[:-4]):
        raise ValueError("the checksum differs")
    invite = parse(Invite, data[:-4])
    check_size("name", invite.name, limits.MAX_NAME)
    check_count("servers", len(invite.servers), limits.MAX_ADDRS)
    if invite.version > limits.MAX_VERSION or not invite.secret:
        raise ValueError("the version or the secret is out of range")
    for server in invite.servers:
        split_address(server)
    return invite, open_card(invite.card)


def pointed_at(addrs: Sequence[str]) -> list[str]:
    """Which of an invite's addresses the user may be taken to have named.

    Every card lists loopback and its home network too. Those count only if nothing reaches further.
    """
    furthest = max(map(_reach, addrs), default=0)
    return [address for address in addrs if _reach(address) == furthest]


def _reach(address: str) -> int:
    """0 for this machine, 1 for a local network, 2 for the internet or a host name."""
    try:
        ip = ip_address(address.split("/")[2])
    except (ValueError, IndexError):
        return 2
    return 0 if ip.is_loopback else 2 if ip.is_global else 1


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
