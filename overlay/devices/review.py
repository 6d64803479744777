"""Judging what a revoked device wrote, and what reached none of our servers before it was revoked.

It is ours if a server was behind, and a thief's if a friend had not yet heard. Only its person can tell.
"""

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.devices.deeds import Deed, Deeds
from overlay.history.cutting import Uncut
from overlay.history.service import History
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.wire.schema.core_pb2 import Resync
from overlay.wire.spaces import ID_BYTES
from recsys.errors import UserError

_ID_LENGTH = 12
_IDS_IN_A_SETTING = 2000
_TOLD = "told of aside"
_BLIND = "It follows something that has not reached this device. Keeping it keeps that too, unseen."
_CROWDED = "There was no room to set aside more in this place, so the list may lack some."


@dataclass(frozen=True)
class SetAside:
    id: str
    device: str  # its name
    deed: str  # such as "Posted in Choir"
    text: str
    dated: float | None  # by that device, so a thief can choose it
    warning: str  # what the list cannot show, or nothing


class Review:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        people: People,
        deeds: Deeds,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._delivery, self._history = context, context.db, delivery, history
        self._preferences, self._people, self._deeds = preferences, people, deeds
        self._notifications = notifications
        history.cuts.set_aside.listen(self._arrived)
        preferences.follow("discarded", lambda *change: context.emit(Happened.DEVICE))

    def all(self) -> list[SetAside]:
        """What waits for a decision. In each place it stands in the order in which it was written."""
        return [self._show(uncut, deed) for uncut, deed in self._waiting().values()]

    def keep(self, ids: Iterable[str]) -> list[SetAside]:
        """Say that these are ours, so that they count again for everyone. Returns all that now does.

        A post, a reply or a message brings along what that device wrote before it in the same place.
        """
        waiting, chosen = self._chosen(ids)
        cuts, records = self._history.cuts, {uncut.record.id for uncut, _ in chosen}
        if not self._discarded().isdisjoint(map(_short, cuts.brought(records))):
            raise UserError("Nothing was changed: that would bring back something that you discarded.")
        with self._db.transaction():
            counting = cuts.keep(records, passes=any(deed.befriends for _, deed in chosen))
            if counting.isdisjoint(records):
                raise UserError(
                    "Nothing was changed: that can no longer count, as when you have since left the circle."
                )
            # We refused reactions to these posts while we lacked them, so friends must send those again.
            self._delivery.send(self._people.members(), Resync())
            self._settled()
        return [self._show(uncut, deed) for uncut, deed in waiting.values() if uncut.record.id in counting]

    def discard(self, ids: Iterable[str]) -> list[SetAside]:
        """Say that these are not ours. They stay hidden, and none of our devices asks again."""
        _, chosen = self._chosen(ids)
        names = (_id(uncut) for uncut, _ in chosen)
        with self._db.transaction():
            while part := list(islice(names, _IDS_IN_A_SETTING)):
                self._preferences.set(f"discarded/{secrets.token_hex(8)}", part)
            self._settled()
        return [self._show(*each) for each in chosen]

    def _waiting(self) -> dict[str, tuple[Uncut, Deed]]:
        if self._delivery.rosters.revoked:
            return {}
        discarded = self._discarded()
        undecided = (each for each in self._history.cuts.uncut() if _id(each) not in discarded)
        return {_id(each): (each, deed) for each in undecided if (deed := self._deeds.of(each))}

    def _discarded(self) -> set[str]:
        return {id for ids in self._preferences.under("discarded").values() for id in ids or ()}

    def _chosen(self, ids: Iterable[str]) -> tuple[dict[str, tuple[Uncut, Deed]], list[tuple[Uncut, Deed]]]:
        self._history.check_device()
        waiting, wanted = self._waiting(), [ids] if isinstance(ids, str) else list(ids)
        if not wanted:
            raise UserError("Nothing was chosen, so nothing was changed.")
        for id in wanted:
            if str(id).lower() not in waiting:
                raise UserError(
                    f"Nothing was changed: nothing with the id {json.dumps(id)} is set aside. "
                    "Give the whole of an id from the list."
                )
        return waiting, [waiting[id] for id in dict.fromkeys(map(str.lower, wanted))]

    def _show(self, uncut: Uncut, deed: Deed) -> SetAside:
        name = self._preferences.get(f"device/{uncut.record.device}", {}).get("name", "A lost device")
        warning = " ".join([_BLIND] * uncut.blind + [_CROWDED] * uncut.crowded)
        return SetAside(_id(uncut), name, deed.words, deed.text, deed.dated, warning)

    def _settled(self) -> None:
        self._db.set_setting(_TOLD, None)
        self._context.emit(Happened.DEVICE)

    def _has_told(self) -> bool:
        """Whether our last notification still stands.

        The decision may be made on another device. So we remember one record that the notification was about,
        and look whether that still waits.
        """
        told = self._db.setting(_TOLD)
        if not isinstance(told, bytes) or told[ID_BYTES:] != self._delivery.rosters.own.state:
            return False
        return self._history.cuts.is_aside(told[:ID_BYTES]) and _short(told) not in self._discarded()

    def _arrived(self, person: str) -> None:
        """One notification stands for all that come until the next decision or revocation."""
        if person != self._context.me:
            return
        with self._db.transaction():
            self._context.emit(Happened.DEVICE)
            if not self._has_told() and (waiting := self._waiting()):
                first = next(iter(waiting.values()))[0].record.id
                self._db.set_setting(_TOLD, first + self._delivery.rosters.own.state)
                text = (
                    "A revoked device of yours wrote things that this one had not seen. They are hidden "
                    "until you keep them. Look at them under Devices."
                )
                self._notifications.add("device", person, text=text)


def _id(uncut: Uncut) -> str:
    return _short(uncut.record.id)


def _short(record: bytes) -> str:
    return record.hex()[:_ID_LENGTH]
