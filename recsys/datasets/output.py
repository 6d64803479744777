"""Writing CSV that a spreadsheet shows as text, and that our readers read back unchanged."""

import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from recsys.errors import UserError

_STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# Spreadsheets in many countries split on semicolons, which would start a new cell inside ours.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def unguard(cell: str) -> str:
    """Drop the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_cell(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet takes for a formula."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def check_target(path: Path, inputs: Iterable[Path | None], *, as_json: bool = False) -> None:
    """Refuse, before any work is done, a `path` that has no folder or is one of the inputs."""
    if as_json and path in _STANDARD_OUTPUT:
        raise UserError("--json and the table cannot share standard output. Give --out a file.")
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if path.is_file() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{path} is also an input, and would be overwritten. Choose another name.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. A file that is already at `path` stays whole until the new one is."""
    cell = functools.lru_cache(maxsize=1 << 16)(as_cell)
    lines = (",".join([cell(v) if isinstance(v, str) else str(v) for v in row]) + "\n" for row in rows)
    write_lines(path, header, lines)


def write_lines(path: Path, header: Sequence[str], lines: Iterable[str]) -> None:
    """`write_csv` for a long table, whose caller has passed each distinct text through `as_cell`."""
    try:
        with _replacing(Path(path)) as out:
            out.write(",".join(map(as_cell, header)) + "\n")
            out.writelines(lines)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    if path in _STANDARD_OUTPUT:
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
            yield out
        return
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8", newline="") as out:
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
