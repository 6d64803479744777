"""What the first page and `find` cost in a home with a million records, against one with a thousand."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from random import Random
from statistics import median

from overlay.opening import open_peer
from overlay.peer import Peer
from recsys.errors import UserError
from testnet.bench.members import admit, numbered, until_idle
from testnet.bench.prose import Prose
from testnet.network import LOOPBACK
from testnet.progress import progress

_MEMBERS = 20
_SECONDS_APART = 150  # so that a million records span five years
_BATCH = 4000
_PAGE = 20
_PLANTED = 25  # posts with the rare word, and posts in the quiet circle, evenly spread through either home
_RARE = "quorum"
_WARM_ROUNDS = 15


def _reads() -> dict[str, Callable[[Peer], list[object]]]:
    """Each gives a full page in both homes, so that only the home's size differs."""
    words = Prose().words
    common, pair = words[0], f"{words[9]} {words[10]}"
    return {
        "first_page": lambda peer: [*peer.timeline.page().items],
        "newest_page": lambda peer: [*peer.timeline.page(order="newest").items],
        "circle_page": lambda peer: [*peer.timeline.page(circle="Quiet").items],
        "find_common": lambda peer: [*peer.reading.find(common)],
        "find_rare": lambda peer: [*peer.reading.find(_RARE)],
        "find_two_words": lambda peer: [*peer.reading.find(pair)],
        "find_rare_and_common": lambda peer: [*peer.reading.find(f"{_RARE} {common}")],
        "find_in_circle": lambda peer: [*peer.reading.find(common, circle="Quiet")],
        "find_prefix": lambda peer: [*peer.reading.find(f"{words[100][:3]}*")],
    }


async def reading_costs(
    keep: Path | None = None, sizes: tuple[int, int] = (1000, 1_000_000), starts: int = 5
) -> dict[str, float]:
    """Milliseconds of CPU in each home, and their ratio. Homes in the folder `keep` are used again."""
    with tempfile.TemporaryDirectory(prefix="overlay-testnet-") as scratch:
        homes = [await _home(keep or Path(scratch), size) for size in sizes]
        figures: dict[str, float] = {}
        turns = [[await _start_ms(home) for home in homes] for _ in range(starts)]
        figures |= _compared("start", turns)
        for name, read in _reads().items():
            cold = []
            for _ in range(starts):
                async with _opened(homes[0]) as small, _opened(homes[1]) as large:
                    cold.append([_read_ms(read, peer) for peer in (small, large)])
                    if len(cold) == starts:
                        warm = [
                            [_read_ms(read, peer) for peer in (small, large)] for _ in range(_WARM_ROUNDS)
                        ]
            figures |= _compared(name, warm) | _compared(f"{name}_after_start", cold)
    return figures


def _compared(name: str, turns: list[list[float]]) -> dict[str, float]:
    return {
        f"{name}_ms_thousand": median(small for small, _ in turns),
        f"{name}_ms_million": median(large for _, large in turns),
        f"{name}_million_vs_thousand": median(large / small for small, large in turns),
    }


def _read_ms(read: Callable[[Peer], list[object]], peer: Peer) -> float:
    began = time.process_time()
    items = read(peer)
    seconds = time.process_time() - began
    if len(items) != _PAGE:
        raise UserError(f"A page had {len(items)} posts and not {_PAGE}, so the ratio would be wrong.")
    return 1000 * seconds


async def _start_ms(home: Path) -> float:
    began = time.process_time()
    async with _opened(home):
        return 1000 * (time.process_time() - began)


def _opened(home: Path) -> AbstractAsyncContextManager[Peer]:
    return open_peer(home, listen=[LOOPBACK])


async def _home(folder: Path, records: int) -> Path:
    if not (home := folder / f"{records}-records").exists():
        shutil.rmtree(unfinished := home.with_suffix(".unfinished"), ignore_errors=True)
        async with _opened(unfinished) as peer:
            await _fill(peer, records)
        unfinished.rename(home)
    return home


async def _fill(peer: Peer, records: int) -> None:
    """Two circles of the same people. A quarter of the busy one's records are replies."""
    prose, rng, scripts = Prose(), Random(0), []
    people = numbered(_MEMBERS)
    for circle in ("Busy", "Quiet"):
        peer.circles.create(circle)
        scripts.append(await admit(peer, circle, [each.elsewhere() for each in people]))
    busy, quiet = scripts
    count = records - sum(peer.history.count(script.space) for script in scripts)
    first, gap, recent = time.time() - _SECONDS_APART * count, count // _PLANTED, list[tuple[str, str]]()
    with progress(f"Writing {records:,} records", count) as advance:
        for number in range(count):
            date, who = first + _SECONDS_APART * number, rng.randrange(_MEMBERS)
            member = busy.members[who]
            if number % gap == 1:
                quiet.post(quiet.members[who], prose.text(prose.words[0]), date)
            elif number % gap == 2:
                busy.post(member, prose.text(f"{_RARE} {prose.words[0]}"), date)
            elif number % 4 == 3:
                busy.reply(member, *rng.choice(recent), number, prose.text(), date)
            else:
                recent = [*recent[-9:], (member.peer_id, busy.post(member, prose.text(), date))]
            if (number + 1) % _BATCH == 0 or number + 1 == count:
                for script in scripts:
                    await script.hand_over()
                advance(number % _BATCH + 1)
    await until_idle(peer)
