"""Numbers as people write them: 3.5, 3,5, 1,234.5, 1.234,5 and 1 234."""

import math
import re
import unicodedata
from collections.abc import Sequence


def _shape(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_SHAPES = {".": _shape(".", ","), ",": _shape(",", ".")}


class AmbiguousNumber(ValueError):
    def __init__(self, position: int, text: str) -> None:
        whole = re.sub("[.,]", "", text)
        super().__init__(f"{text!r} may be a decimal or {whole}. Write {text}0 for the decimal, or {whole}.")
        self.position = position


def parse_numbers(texts: Sequence[str], *, commas_likely: bool = False) -> list[float]:
    """One column's values, with NaN for text that is no number.

    "1,234" is read as the rest of the column suggests. So is "1.234", which failing that is a decimal,
    unless `commas_likely` says that the file comes from where decimals take a comma.
    """
    readings = [_readings(text) for text in texts]
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
    numbers = []
    for position, (text, reading) in enumerate(zip(texts, readings, strict=True)):
        if len(set(reading.values())) < 2:
            numbers.append(next(iter(reading.values()), math.nan))
        elif len(marks) == 1:
            numbers.append(reading[min(marks)])
        elif "." in text and not marks and not commas_likely:
            numbers.append(reading["."])
        else:
            raise AmbiguousNumber(position, text)
    return numbers


def _readings(text: str) -> dict[str, float]:
    """The value under each decimal mark with which `text` makes sense."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    values = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
        for mark, shape in _SHAPES.items()
        if shape.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}
