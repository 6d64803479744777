"""Whether a soak was level, and busy enough for that to mean something."""

from statistics import fmean

from testnet.soak.receipts import KINDS
from testnet.soak.trial import Outcome, Sample

# By how much the last third's mean may exceed the middle third's. Connections come and go with the churn,
# so files and tasks swing more than memory does.
ALLOWED = {"memory_mb": 0.02, "python_blocks": 0.03, "open_files": 0.03, "tasks": 0.03}


def growth(samples: list[Sample]) -> dict[str, float]:
    """The first third is left out: in it, peers begin to stop, and idle streams have yet to time out."""
    third = len(samples) // 3
    middle, last = samples[-2 * third : -third], samples[-third:]
    return {key: fmean(s[key] for s in last) / fmean(s[key] for s in middle) - 1 for key in ALLOWED}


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
