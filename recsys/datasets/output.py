"""Writing CSV that a spreadsheet shows as text, and that our readers read back unchanged."""

import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from recsys.errors import UserError

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# Spreadsheets in many countries split on semicolons, which would start a new cell inside ours.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def unguard(cell: str) -> str:
    """Drop the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guard(text: str) -> str:
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def check_target(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, a `path` that has no folder or is one of the inputs."""
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if path.is_file() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{path} is also an input, and would be overwritten. Choose another name.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. A file that is already at `path` stays whole until the new one is."""
    guard = functools.lru_cache(maxsize=1 << 16)(_guard)
    try:
        with _replacing(Path(path)) as out:
            out.writelines(
                ",".join([guard(cell) if isinstance(cell, str) else str(cell) for cell in row]) + "\n"
                for row in itertools.chain([header], rows)
            )
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    # A pipe or a device is written in place: /dev/stdout may lead to a file, but is not ours to replace.
    if path.parent == Path("/dev") or (path.exists() and not path.is_file()):
        with path.open("a", encoding="utf-8", newline="") as out:
            yield out
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as out:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield out
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
