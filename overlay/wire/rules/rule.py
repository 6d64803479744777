"""One row of the gate's table."""

from dataclasses import dataclass
from functools import cached_property

from google.protobuf.message import Message

from overlay.wire.schema.core_pb2 import Ack


@dataclass(frozen=True, eq=False)
class Role:
    """What one peer is to another. The service that knows gives the gate its test."""

    name: str
    meaning: str
    despite_block: bool = False


@dataclass(frozen=True)
class Rule:
    message: type[Message]
    protocol: str
    sender: Role  # what the sender must be to the recipient
    recipient: Role  # what the recipient must be to the sender
    reply: type[Message] = Ack
    durable: bool = False  # has a `version`, goes through the outbox, and may wait in a mailbox
    mailable: bool = False  # is not durable, but may wait in a mailbox, and then gets no `Receipt`
    hosting: bool = False  # a restored peer takes it before it has caught up
    by_device: bool = False  # it passes between two devices, whoever's they are

    @cached_property
    def kind(self) -> str:
        return self.message.__name__


ANYONE = Role("anyone", "any peer that is not blocked")
EVERYONE = Role("everyone", "any peer, blocked or not", despite_block=True)
