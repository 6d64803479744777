"""When an announcement's pin ends, as people type it."""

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
