"""Leaving: everything in open formats. Each table is JSON, for programs, and CSV, for spreadsheets."""

import json
import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from overlay.social.pictures import decrypt_picture
from overlay.store.database import Database
from overlay.store.home import load_identity
from overlay.upkeep.contents import Contents, Table, picture_file
from overlay.upkeep.snapshot import check_home, snapshot
from recsys.datasets.output import as_cell
from recsys.errors import UserError

_README = """\
An export of one peer. It is not encrypted, and it holds what friends told you in private.
It holds no key, so it cannot be restored: 'overlay-peer backup' is for that.

Each table comes twice. NAME.json has the exact text. NAME.csv is for spreadsheets: UTF-8 with a byte-order
mark, and an apostrophe before any text that would run as a formula. Times are ISO 8601, in UTC.

"""


@dataclass(frozen=True)
class Export:
    folder: str
    rows: dict[str, int]


def export(home: str | os.PathLike[str], folder: str | os.PathLike[str]) -> Export:
    """`folder` must be new or empty. The peer may be running. From trio, call it in a thread."""
    source, target = Path(home).expanduser(), Path(folder).expanduser()
    check_home(source)
    try:
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(target.iterdir()):
            raise UserError(f"{target} is not empty. Name a new folder.")
        # A failed export leaves the folder empty, so half of one never passes for all.
        with tempfile.TemporaryDirectory(".part", ".", target) as draft:
            with snapshot(source) as copy, closing(Database(copy)) as db:
                rows = _write(db, load_identity(source).peer_id, Path(draft))
            for path in list(Path(draft).iterdir()):
                path.chmod(0o700 if path.is_dir() else 0o600)
                shutil.move(path, target)
    except OSError as error:
        raise UserError(
            f"Cannot write {target}: {error.strerror}. Fix that, or name another folder."
        ) from None
    return Export(str(target), rows)


def export_zip(home: Path, out: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(dir=home) as folder, ZipFile(out, "w", ZIP_DEFLATED) as archive:
        export(home, folder)
        for path in sorted(Path(folder).rglob("*")):
            archive.write(path, path.relative_to(folder))


def _write(db: Database, me: str, folder: Path) -> dict[str, int]:
    contents = Contents(db, me)
    tables = contents.tables()
    rows = {table.name: _write_table(table, folder) for table in tables}
    for _, picture in contents.pictures():
        path = folder / picture_file(picture)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(
            decrypt_picture(picture, db.value("SELECT data FROM pictures WHERE id = ?", picture.id))
        )
    if avatar := db.setting("avatar"):
        (folder / "avatar.webp").write_bytes(avatar)
    index = "".join(f"{table.name:20}{rows[table.name]:>9,}  {table.about}\n" for table in tables)
    (folder / "README.txt").write_text(_README + index, encoding="utf-8")
    return rows


def _write_table(table: Table, folder: Path) -> int:
    columns, count = table.columns.split(), 0
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with (
        (folder / f"{table.name}.json").open("w", encoding="utf-8") as exact,
        (folder / f"{table.name}.csv").open("w", encoding="utf-8-sig", newline="") as sheet,
    ):
        exact.write("[")
        sheet.write(",".join(columns) + "\r\n")
        for count, row in enumerate(table.rows(), 1):
            exact.write((",\n" if count > 1 else "\n") + encode(dict(zip(columns, row, strict=True))))
            sheet.write(",".join(map(_cell, row)) + "\r\n")
        exact.write("\n]\n")
    return count


def _cell(value: object) -> str:
    if isinstance(value, str):
        return as_cell(value)
    return "" if value is None else json.dumps(value)
