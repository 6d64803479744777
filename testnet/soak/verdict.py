"""Whether a soak was level, and busy enough for that to mean something."""

from statistics import fmean

from testnet.soak.receipts import KINDS
from testnet.soak.trial import Outcome, Sample

# By how much the last third's mean may exceed the middle third's. Blocks, open files and tasks swing with
# the number of connections.
ALLOWED = {"memory_mb": 0.03, "python_blocks": 0.05, "open_files": 0.05, "other_files": 0.02, "tasks": 0.05}


def thirds(samples: list[Sample]) -> dict[str, tuple[float, float]]:
    """The middle and the last. In the first, peers begin to stop, and idle streams have yet to time out."""
    third = len(samples) // 3
    middle, last = samples[-2 * third : -third], samples[-third:]
    return {key: (fmean(s[key] for s in middle), fmean(s[key] for s in last)) for key in ALLOWED}


def growth(samples: list[Sample]) -> dict[str, float]:
    return {key: last / middle - 1 for key, (middle, last) in thirds(samples).items()}


def faults(outcome: Outcome) -> list[str]:
    samples, third = outcome.samples, len(outcome.samples) // 3
    found = [
        f"{key} grew by {grown:.1%}, and {ALLOWED[key]:.0%} is allowed"
        for key, grown in growth(samples).items()
        if grown > ALLOWED[key]
    ]
    found += [f"{count:,} of the {kind} never arrived intact" for kind, count in outcome.missing.items()]
    found += [f"{count:,} deeds were refused with {error!r}" for error, count in outcome.refused.items()]
    first, second, end = samples[-2 * third - 1], samples[-third - 1], samples[-1]
    for key in ("restarts", *KINDS):
        if not first[key] < second[key] < end[key]:
            found.append(f"the middle or last third had no {key}, so the run was too short or idle")
    return found
