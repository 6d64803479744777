"""A case checks one numbered requirement of the spec."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from overlay.conformance import cases

Check = Callable[..., Awaitable[None]]


class Failure(Exception):
    def __init__(self, expected: str, actual: object) -> None:
        super().__init__(expected, actual)
        self.expected, self.actual = expected, str(actual)


class Skip(Exception):
    """The case cannot run against this target. The text says why."""


@dataclass(frozen=True, slots=True)
class Case:
    section: str
    requirement: str
    check: Check
    arguments: tuple[Any, ...]
    should: bool
    number: int = 0

    @property
    def id(self) -> str:
        return f"{self.section}.{self.number}"

    def within(self, section: str) -> bool:
        return f"{self.id}.".startswith(section.rstrip(".") + ".")


class Cases(list[Case]):
    """What `@case` leaves in its module."""


def case(
    section: str, each: Mapping[str, Any] | None = None, should: bool = False
) -> Callable[[Check], Cases]:
    """Make cases of `async def check(t: Tester)`, whose docstring states the requirement.

    With `each` there is a case for each item: its key fills the docstring's `{}`, and its value is the
    check's second argument. A `should` case runs only under --strict.
    """

    def decorate(check: Check) -> Cases:
        text = " ".join((check.__doc__ or "").split())
        if each is None:
            return Cases([Case(section, text, check, (), should)])
        return Cases(Case(section, text.format(key), check, (value,), should) for key, value in each.items())

    return decorate


def expect(holds: object, expected: str, actual: object) -> None:
    if not holds:
        raise Failure(expected, actual)


def expect_equal(what: str, expected: object, actual: object) -> None:
    expect(expected == actual, f"{what}: {expected!r}", repr(actual))


def collect() -> list[Case]:
    """Every case, in the spec's order."""
    counts, found = Counter[str](), []
    for module in pkgutil.iter_modules(cases.__path__, f"{cases.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            for each in value if isinstance(value, Cases) else ():
                counts[each.section] += 1
                found.append(replace(each, number=counts[each.section]))
    return sorted(found, key=lambda each: [int(part) for part in each.id.split(".")])
