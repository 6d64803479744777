"""Text and pictures from the command line."""

import sys
from pathlib import Path
from typing import Any

from overlay.cli.session import Session
from overlay.social.images import MAX_FILE
from recsys.errors import UserError

_MAX_PIPED = 1 << 20


def text_or_stdin(text: str) -> str:
    """`-` stands for standard input."""
    if text != "-":
        return text
    data = sys.stdin.buffer.read(_MAX_PIPED + 1)
    if len(data) > _MAX_PIPED:
        raise UserError("Standard input holds over 1 MB. Give a shorter text.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        raise UserError("Standard input is not UTF-8. Save the text as UTF-8.") from None


def upload(session: Session, method: str, path: str, picture: Path) -> Any:
    with picture.open("rb") as file:
        data = file.read(MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise UserError(f"{picture} is over {MAX_FILE >> 20} MB. Choose a smaller picture.")
    try:
        return session.call(method, path, data)
    except UserError as error:
        raise UserError(f"{picture}: {error}") from None
