"""What should reach whom, and what did. Only what is still on its way is kept, so this stays level too."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import trio

from overlay.peer import Peer
from recsys.errors import UserError
from testnet.network import Testnet

KINDS = "posts", "circle_posts", "replies", "likes", "pictures", "files", "messages", "joins", "removals"
_LOOK_SECONDS = 10

Check = Callable[[Peer], Awaitable[bool]]


@dataclass
class _Awaited:
    kind: str
    sender: str
    witness: str
    check: Check
    audience: str
    due: float


class Receipts:
    def __init__(self, net: Testnet) -> None:
        self._net = net
        self._awaited: list[_Awaited] = []
        self.arrived: Counter[str] = Counter()

    def expect(self, kind: str, sender: str, witness: str, check: Check, audience: str = "") -> None:
        """`check` says whether the witness's peer has it, unchanged. A `UserError` means "not yet"."""
        self._awaited.append(
            _Awaited(kind, sender, witness, check, audience, trio.current_time() + _LOOK_SECONDS)
        )

    def missing(self) -> Counter[str]:
        return Counter(each.kind for each in self._awaited)

    def busy_in(self, audience: str) -> set[str]:
        """Those who have sent something there that has yet to arrive, or who wait for it."""
        there = [each for each in self._awaited if each.audience == audience]
        return {name for each in there for name in (each.sender, each.witness)}

    async def collect(self, early: bool = False) -> None:
        """Look at each witness who is online and whose turn has come, or with `early` at all of them."""
        for each in list(self._awaited):
            if (early or each.due <= trio.current_time()) and (peer := self._net.peers.get(each.witness)):
                each.due = trio.current_time() + _LOOK_SECONDS
                with suppress(UserError):
                    if await each.check(peer):
                        self._awaited.remove(each)
                        self.arrived[each.kind] += 1
