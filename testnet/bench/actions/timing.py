"""Timing the actions, through whichever interfaces a home has."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from statistics import median
from typing import NamedTuple

import click
import trio

from recsys.errors import UserError
from testnet.bench.actions import ACTIONS
from testnet.bench.actions.scene import Action, Scene
from testnet.progress import progress

_ENOUGH_SECONDS = 1.0  # spent on one action through one interface, after which it is not repeated
_IDLE_SHARE = 0.06  # of a core. Asking whether a peer is busy takes some


class NotOffered(Exception):
    """The peer says that it does not do this through that interface."""


class Face(NamedTuple):
    """One interface."""

    offers: Callable[[Action], object]
    act: Callable[[Scene, Action], Awaitable[float | None]]  # may give the milliseconds by a clock of its own
    cpu_seconds: Callable[[], float]  # spent so far by all that works for it


class Times(NamedTuple):
    """Medians, in milliseconds."""

    waited: float
    cpu: float
    then: float = 0  # CPU for the work that it set off, once it had returned. 0 if that was not awaited


def chosen(match: str | None) -> dict[str, Action]:
    """The actions whose names hold the regular expression."""
    try:
        pattern = re.compile(match or "")
    except re.error as error:
        raise UserError(f"--match takes a regular expression, and {match!r} is none: {error}.") from None
    if not (actions := {name: action for name, action in ACTIONS.items() if pattern.search(name)}):
        raise UserError(f"No action matches {match!r}. They are: {', '.join(ACTIONS)}.")
    return actions


async def measure(work: Callable[[], Awaitable[object]], cpu_seconds: Callable[[], float]) -> Times:
    cpu, began = cpu_seconds(), time.perf_counter()
    own = await work()
    waited = own if isinstance(own, float) else 1000 * (time.perf_counter() - began)
    return Times(waited, 1000 * (cpu_seconds() - cpu))


async def while_working(
    busy: Callable[[], Awaitable[bool]], cpu_seconds: Callable[[], float], step: float
) -> None:
    """A peer also counts as busy while it only waits to retry, so an idle second ends the wait too."""
    since, spent = trio.current_time(), cpu_seconds()
    while await busy():
        await trio.sleep(step)
        if trio.current_time() - since > 1:
            if cpu_seconds() - spent < _IDLE_SHARE:
                return
            since, spent = trio.current_time(), cpu_seconds()


async def time_actions(
    scene: Scene,
    actions: Mapping[str, Action],
    faces: Mapping[str, Face],
    rest: Callable[[], Awaitable[object]],
    rounds: int,
    label: str,
) -> dict[str, Times]:
    """By "action/interface". `rest` waits for the work in the background to end."""

    async def once(action: Action, face: Face) -> Times:
        await trio.to_thread.run_sync(scene.begin, action)
        await rest()
        times = await measure(lambda: face.act(scene, action), face.cpu_seconds)
        then = (await measure(rest, face.cpu_seconds)).cpu if action.awaited else 0
        if action.after:
            await trio.to_thread.run_sync(action.after, scene)
        return times._replace(then=then)

    figures = {}
    with progress(label, len(actions)) as advance:
        for name, action in actions.items():
            for interface, face in faces.items():
                samples, began = list[Times](), face.cpu_seconds()
                while face.offers(action) and len(samples) < rounds:
                    try:
                        samples.append(await once(action, face))
                    except NotOffered:
                        break
                    except UserError as error:
                        # The other figures are worth having. The coverage report lists this as not timed.
                        click.echo(f"'{name}' failed through {interface}: {error}", err=True)
                        samples.clear()
                        break
                    if face.cpu_seconds() - began > _ENOUGH_SECONDS:
                        break
                if samples:
                    figures[f"{name}/{interface}"] = Times(*map(median, zip(*samples, strict=True)))
            advance(1)
    return figures


def side_by_side(homes: Mapping[str, Mapping[str, Times]]) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, float]] = {}
    for home, timed in homes.items():
        for name, times in timed.items():
            figures.setdefault(name, {}).update(
                {f"{home}_{key}_ms": ms for key, ms in times._asdict().items() if ms or key != "then"}
            )
    return figures
