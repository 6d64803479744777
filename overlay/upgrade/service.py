"""The upgrade of a home of format 1, in two steps.

First, one transaction reads the old tables into the new ones and drops them. The home then shows all that it
showed, but no record has been written. Second, once we have looked at our own space, the backlog is
published, less whatever records already speak of. So an old backup, restored later, undoes nothing.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from overlay.delivery.events import Happened
from overlay.history.statements import Statement
from overlay.social.recovery import owe_resync
from overlay.upgrade.backlog import Backlog, Owed
from overlay.upgrade.circles import OldRoster, read_circles, write_roster
from overlay.upgrade.parts import Services
from overlay.upgrade.people import read_people
from overlay.upgrade.posts import OldPosts, forget_heard_shares
from overlay.upgrade.publishing import Publishing
from overlay.wire.kinds import Kind
from overlay.wire.limits import DAY
from overlay.wire.schema.core_pb2 import Welcome
from overlay.wire.schema.social_pb2 import Setting
from overlay.wire.spaces import Space

_PROGRESS = "upgrade"  # a setting of this home
_UPGRADED = "upgraded"  # a preference: the `version` of the newest home of format 1 that has been published
_SHARE_SECONDS = 7 * DAY  # for which a friend's cached share stands, since we could not hear of its end
_WAITING_SECONDS = 180 * DAY  # for which seen marks, and a server's pictures, wait for their posts


@dataclass(frozen=True)
class _Progress:
    began: float
    version: int  # the last that format 1 gave a message, which tells the newer of two copies
    restored: bool
    settled: bool = False  # our choices have been published
    second: bool = False  # another copy of this home was upgraded first


class Upgrade:
    def __init__(self, services: Services) -> None:
        self._services, self._context, self._db = services, services.context, services.context.db
        self._history, self._preferences = services.history, services.preferences
        self._backlog = Backlog(self._db)
        if self._db.value("SELECT 1 FROM sqlite_master WHERE name = 'old_posts'"):
            self._read_old_tables()
        if self._db.setting(_PROGRESS):
            self._publishing = Publishing(services, self._backlog)
            self._history.reads(Kind.SETTING, self._take_settings)

    def start(self) -> None:
        """Call after the first sync, and before any mail is read."""
        if self._db.setting(_PROGRESS):
            self._advance()
            self._context.events.on(lambda event: self._advance(), Happened.CAUGHT_UP)
            self._context.every(3600, self._tend, first=60)

    def unplaced_replies(self) -> list[tuple[str, bytes]]:
        """The id and the Remark of each reply of ours whose post we have not held since the upgrade."""
        return [(row.subject, row.value) for row in self._backlog.of_kind(Owed.REPLY) if not row.audience]

    def _read_old_tables(self) -> None:
        db, services, restored = self._db, self._services, self._services.delivery.restored
        with db.transaction(), db.bulk(True):
            self._save(_Progress(self._context.clock(), db.setting("version", 0), restored))
            cursor = self._context.events.cursor
            read_people(services, self._backlog)
            read_circles(services, self._backlog)
            OldPosts(services, self._backlog).read()
            if restored:
                owe_resync(db)
            # None of this is news, to the user or to an app.
            db.write("DELETE FROM events WHERE n > ?", cursor)
            db.write("DELETE FROM notifications")
            columns = "id, kind, peer, post, text, at"
            db.write(f"INSERT INTO notifications ({columns}) SELECT {columns} FROM old_notifications")
            for table in db.column(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'old_*'"
            ):
                db.write(f"DROP TABLE {table}")
        db.scrub()

    def _progress(self) -> _Progress:
        return _Progress(**json.loads(self._db.setting(_PROGRESS)))

    def _save(self, progress: _Progress) -> None:
        self._db.set_setting(_PROGRESS, json.dumps(asdict(progress)))

    def _take_settings(self, space: Space, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self._backlog.remove(Owed.SETTING, Setting.FromString(statement.body).name)

    def _advance(self) -> None:
        if self._history.caught_up and self._db.setting(_PROGRESS):
            with self._context.contained("upgrading"):
                if not self._progress().settled:
                    self._settle_choices()
                self._write_rosters()
                self._publishing.resume()

    def _settle_choices(self) -> None:
        progress, preferences = self._progress(), self._preferences
        earlier = preferences.get(_UPGRADED)
        # What a newer copy did not publish, it no longer held: a mute, say, that was lifted in between.
        outdated = earlier is not None and earlier >= progress.version
        with self._db.transaction():
            for row in self._backlog.of_kind(Owed.SETTING):
                name, value = row.subject, json.loads(row.value)
                if name.startswith("circle/"):
                    if value["stage"] != "upgrading":  # such an entry is written with its roster
                        preferences.set(name, value)
                elif not outdated:
                    preferences.set(name, value)
                elif preferences.get(name) is not None:
                    preferences.assume(name, _unset(value), local=False)
            self._backlog.remove_all(Owed.SETTING)
            if outdated:
                self._publishing.drop_shares()
            else:
                preferences.set(_UPGRADED, progress.version)  # last, so that whoever has it has the rest
            bonds = preferences.under("friend").items()
            passless = [peer for peer, bond in bonds if bond and bond["personal"] and not bond["proof"]]
            self._services.delivery.outbox.send_fresh(passless, Welcome)
            self._save(replace(progress, settled=True, second=earlier is not None))

    def _write_rosters(self) -> None:
        progress = self._progress()
        for row in self._backlog.of_kind(Owed.ROSTER):
            entry = self._services.circle_list.get(row.audience)
            assert entry  # it was assumed together with this row
            # A copy that was made by hand is not stale, so it waits to see the first one's roster.
            unseen = progress.second and not progress.restored
            if self._history.is_stale(entry.space) or (
                unseen and not self._history.roster(entry.space).revocations
            ):
                continue
            with self._db.transaction():
                write_roster(self._services, entry, OldRoster(**json.loads(row.value)))
                self._backlog.remove(row.kind, row.subject)

    def _tend(self) -> None:
        if not self._db.setting(_PROGRESS):
            return
        self._advance()
        age = self._context.clock() - self._progress().began
        if age > _SHARE_SECONDS:
            forget_heard_shares(self._services)
        if age > _WAITING_SECONDS:
            with self._db.transaction():
                self._backlog.remove_all(Owed.SEEN)
                self._history.files.drop_unplaced()
                if not self._backlog:
                    self._db.set_setting(_PROGRESS, None)


def _unset(value: Any) -> Any:
    return None if isinstance(value, dict) else type(value)()
