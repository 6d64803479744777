"""A circle whose readers react or not by a secret draw, while a wiretap notes all that they send.

The peers are real and so are their sockets. Only the clock is virtual, since a visit takes minutes.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import PIL.Image
import trio
from numpy.typing import NDArray

from overlay.peer import Peer
from overlay.social.images import Image, prepare_picture
from recsys.errors import UserError
from testnet.audit.wiretap import Sighting, Wiretap
from testnet.network import Testnet
from testnet.virtual import open_virtual_testnet

SERVER = "server"
_CIRCLE = "Circle"
_STAY_SECONDS = 70  # after the moment of reacting, so that a whole round of notes is seen
_PAGE = 3  # posts that a reader looks at
_COMMENT = "Something for the author's eyes only. " * 8  # too long for one note


@dataclass(frozen=True)
class Setting:
    readers: int
    authors: int
    away: bool = False  # the authors are offline while anyone reads
    devices: int = 1  # of each person, which are never online together
    staying: bool = False  # the readers' peers run throughout
    silent: int = 0  # the first authors, who post only once


SETTINGS = {
    "author_away": Setting(readers=12, authors=1, away=True),
    "author_online": Setting(readers=6, authors=6),
    # More authors than a peer asks at once, so that a choice of friends by likes would show.
    "sixty_friends": Setting(readers=8, authors=53, staying=True, silent=40),
    "two_devices": Setting(readers=4, authors=4, devices=2),
    "three_devices": Setting(readers=4, authors=4, devices=3, away=True),
}


class Trial(NamedTuple):
    """One reader and one new post. Each person's devices are listed with the one that is in use first."""

    reader: Sequence[str]
    author: Sequence[str]
    post: str
    episode: int


@dataclass
class Recording:
    trials: list[Trial]
    # For each episode, when each of its phases began. The last entry is the aftermath of them all.
    phases: list[list[float]]
    seen: list[Sighting]  # with names in place of ids
    lost: int  # reactions that their author never got


class Play:
    def __init__(self, net: Testnet, setting: Setting) -> None:
        self._net, self._setting = net, setting
        self._readers, self._authors = (
            [[f"{role} {number}.{device}" for device in range(setting.devices)] for number in range(count)]
            for role, count in (("reader", setting.readers), ("author", setting.authors))
        )
        self._picture = _picture()
        self.trials: list[Trial] = []
        self.phases: list[list[float]] = []

    async def gather(self) -> None:
        net, people = self._net, self._authors + self._readers
        organiser, *members = await net.start_all([devices[0] for devices in people])
        organiser.circles.create(_CIRCLE)
        await net.each(members, lambda peer: peer.friends.accept(organiser.circles.invite(_CIRCLE)))
        await trio.sleep(10)
        for devices in self._authors:
            net.peers[devices[0]].posts.publish("Hello.", circle=_CIRCLE)
        for first, *others in people:
            for name in others:
                await net.link(net.peers[first], name)
        await trio.sleep(10)
        if not self._setting.staying:
            await self._only([])

    async def episode(self, secret: Sequence[bool]) -> None:
        """Authors post, and each reader visits. In every third episode they leave as soon as they react."""
        number, setting = len(self.phases), self._setting
        first = number * (setting.readers + 1)
        writers = self._authors[setting.silent :]
        authors = [writers[(first + each) % len(writers)] for each in range(setting.readers)]
        readers, authors = ([_turned(each, number) for each in group] for group in (self._readers, authors))
        posting = sorted({devices[0] for devices in authors})
        self.phases.append([])
        await self._phase(posting, 0)
        posts = {
            name: self._net.peers[name].posts.publish(
                f"News {number}.", circle=_CIRCLE, pictures=[self._picture]
            )
            for name in posting
        }
        await trio.sleep(5)
        trials = [Trial(*pair, posts[pair[1][0]], number) for pair in zip(readers, authors, strict=True)]
        self.trials += trials
        reading = [devices[0] for devices in readers]
        await self._phase(reading + posting * (not setting.away), 3, reading)
        await self._phase(None, 0)
        for trial, reacts in zip(trials, secret, strict=True):
            if reacts:
                words = ("comment", _COMMENT) if number % 4 == 3 else ("like", "")
                self._net.peers[trial.reader[0]].reactions.add(trial.post, *words)
        stays = setting.staying or number % 3 != 2
        await trio.sleep(10 if stays else 0.2)
        await self._phase(None, (_STAY_SECONDS - 10) * stays, reading * stays)
        await self._read(reading * stays)  # an online author has the reaction by now, and may show it
        await self._phase(posting * setting.away, 10)

    async def aftermath(self, secret: NDArray[np.bool_]) -> int:
        """Every device has one more visit, and then another. Returns how many reactions are missing."""
        self.phases.append([])
        late: list[Trial] = []
        for turn in range(2 * self._setting.devices):
            readers, authors = (
                [_turned(each, turn)[0] for each in group] for group in (self._readers, self._authors)
            )
            last = turn >= self._setting.devices
            await self._phase(readers + authors, 3 if last else _STAY_SECONDS, readers)
            if last:
                reacted = (self.trials[index] for index in np.flatnonzero(secret))
                late += [trial for trial in reacted if not self._arrived(trial)]
        return len(late)

    def _arrived(self, trial: Trial) -> bool:
        """At whichever of the author's devices is running."""
        author, reader = (
            next(self._net.peers[name] for name in devices if name in self._net.peers)
            for devices in (trial.author, trial.reader)
        )
        return any(each.peer_id == reader.peer_id for each in author.ratings.of(trial.post))

    async def _phase(self, running: list[str] | None, seconds: float, reading: Sequence[str] = ()) -> None:
        self.phases[-1].append(trio.current_time())
        if running is not None and not self._setting.staying:
            await self._only(running)
        end = trio.current_time() + seconds
        await self._read(reading)
        await trio.sleep_until(end)

    async def _read(self, reading: Sequence[str]) -> None:
        async with trio.open_nursery() as nursery:
            for name in reading:
                nursery.start_soon(_read, self._net.peers[name])

    async def _only(self, running: list[str]) -> None:
        leaving = [name for name in self._net.peers if name not in running]
        coming = [name for name in running if name not in self._net.peers]
        for change, names in ((self._net.stop, leaving), (self._net.start, coming)):
            async with trio.open_nursery() as nursery:
                for name in names:
                    nursery.start_soon(change, name)
        await trio.sleep(2)


async def record(
    setting: Setting,
    secret: NDArray[np.bool_],
    cover: bool,
    advance: Callable[[int], None],
    on_start: Sequence[Callable[[str, Peer], object]] = (),
) -> Recording:
    """`secret` says who reacts, with a row for each episode and a column for each reader."""
    tap, names = Wiretap(), {}

    def name_device(name: str, peer: Peer) -> None:
        names[peer.context.device] = name

    async with open_virtual_testnet(tap.on, [name_device, *on_start], cover=cover) as net:
        await (play := Play(net, setting)).gather()
        tap.seen.clear()
        for row in secret:
            await play.episode(row.tolist())
            advance(len(row))
        lost = await play.aftermath(secret.ravel())
    seen = [
        each._replace(sender=names[each.sender], recipient=names.get(each.recipient, SERVER))
        for each in tap.seen
    ]
    return Recording(play.trials, play.phases, seen, lost)


async def _read(peer: Peer) -> None:
    """As the page does: a ranked list, and the pictures in it."""
    for item in await peer.timeline.fetch(limit=_PAGE):
        for picture in item.pictures:
            with suppress(UserError):
                await peer.reading.held_picture(item.id, picture.id)


def _turned(devices: list[str], turns: int) -> list[str]:
    return devices[turns % len(devices) :] + devices[: turns % len(devices)]


def _picture() -> Image:
    PIL.Image.effect_noise((64, 64), 50).save(file := io.BytesIO(), "PNG")
    picture = prepare_picture(file.getvalue())
    return Image(picture.data, picture.width, picture.height, "")
