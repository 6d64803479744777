"""Running cases against one target."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import trio

from overlay.conformance.case import Case, Failure, Skip
from overlay.conformance.line import awaiting
from overlay.conformance.tester import Control, Tester
from overlay.conformance.visitor import Target
from overlay.wire.errors import Unreachable
from overlay.wire.transport import OpenTransport
from recsys.errors import UserError

_CASE_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    outcome: Literal["passed", "failed", "skipped"]
    requirement: str
    seconds: float
    expected: str = ""
    actual: str = ""  # or why the case was skipped


async def run_cases(
    cases: Iterable[Case],
    address: str,
    network: OpenTransport,
    control: Control | None,
    strict: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    results = []
    async with trio.open_nursery() as nursery:
        tester = Tester(Target.at(address), network, control, nursery)
        try:
            tester.target.card = await (await tester.stranger()).fetch_card()
        except (Failure, UserError) as error:
            cause = f"expected {error.expected}, but: {error.actual}" if isinstance(error, Failure) else error
            raise Unreachable(
                f"Cannot get the card of {address}: {cause}. Check that it runs and follows section 4."
            ) from None
        for case in cases:
            results.append(await _run_case(case, tester, strict))
            on_result(results[-1])
            tester.dismiss()
        nursery.cancel_scope.cancel()
    return results


async def _run_case(case: Case, tester: Tester, strict: bool) -> Result:
    began, expected, actual = trio.current_time(), "", ""
    outcome: Literal["passed", "failed", "skipped"] = "passed"
    try:
        if case.should and not strict:
            raise Skip("a SHOULD; needs --strict")
        with awaiting("that the case ends", _CASE_SECONDS):
            await case.check(tester, *case.arguments)
    except* Skip as skips:
        outcome, actual = "skipped", str(skips.exceptions[0])
    except* Failure as failures:
        outcome, (expected, actual) = "failed", map(str, failures.exceptions[0].args)
    except* UserError as errors:
        outcome, expected, actual = "failed", "valid data from the target", str(errors.exceptions[0])
    return Result(case.id, outcome, case.requirement, trio.current_time() - began, expected, actual)
