"""When a pin ends, and when a post was written, as people type it."""

import re
import time

import click

_UNITS = {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800, "min": 60}


def pin_end(text: str) -> float:
    """Unix seconds. A time with no zone is local, and a bare date lasts to the end of that day."""
    from datetime import datetime

    text = text.strip()
    if (length := re.fullmatch(r"([0-9]{1,6}) ?([a-z]+?)s?", text.lower())) and length[2] in _UNITS:
        return time.time() + int(length[1]) * _UNITS[length[2]]
    try:
        moment = datetime.fromisoformat(f"{text}T23:59:59" if len(text) <= len("2027-03-14") else text)
        return moment.timestamp()
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f"'{text}' is not a time. Give one like 3d, 12h, 2027-03-14 or '2027-03-14 19:30'."
        ) from None


def post_date(text: str) -> float:
    """Unix seconds. A time with no zone is local, and a bare date is the start of that day."""
    from datetime import datetime

    text = text.strip()
    # Fewer digits would be a year or a date with no dashes far more often than a moment in 1970.
    if re.fullmatch(r"[0-9]{9,11}(\.[0-9]+)?", text):
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f"'{text}' is not a time. Give one like 2024-03-14, 2024-03-14T19:30Z, or Unix seconds."
        ) from None
