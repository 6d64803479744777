"""What every step of an upgrade needs."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.service import History
from overlay.social.archive import Archive
from overlay.social.circles.circle_list import CircleList
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.profile import OwnProfile
from overlay.social.shares import Shares
from overlay.social.threads import Threads
from overlay.wire.records import parse


@dataclass(frozen=True)
class Services:
    context: Context
    delivery: Delivery
    history: History
    preferences: Preferences
    people: People
    profile: OwnProfile
    circle_list: CircleList
    archive: Archive
    threads: Threads
    shares: Shares


def values(message: bytes, number: int) -> list[Any]:
    """One field of a stored message whose type the schema no longer has."""
    fields: Any = UnknownFieldSet(parse(Empty, message))
    return [field.data for field in fields if field.field_number == number]


def value(message: bytes, number: int, default: Any = b"") -> Any:
    return next(iter(values(message, number)), default)
