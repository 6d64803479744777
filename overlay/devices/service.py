"""A person's own devices: listing, linking and revoking them, and the words that outrank them all."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.devices import words
from overlay.devices.deeds import Deeds
from overlay.devices.friends import FriendsDevices
from overlay.devices.keys import CODES, NAME, has_room, want_new_key
from overlay.devices.review import Review
from overlay.history.service import History
from overlay.social.acquaintances import tidy_name
from overlay.social.circles.circle_list import CircleList
from overlay.social.circles.service import Circles
from overlay.social.friends import Friends
from overlay.social.invites import Invites
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.store.selfhood import former_identity, keep_former
from overlay.wire import limits
from overlay.wire.devices import Devices, Kind
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import public_key
from overlay.wire.invites import write_invite
from overlay.wire.keyring import make_escrow
from overlay.wire.records import check_size, check_text, content_id
from overlay.wire.schema.core_pb2 import Resync
from overlay.wire.schema.devices_pb2 import DeviceNotice, Link, Linked
from recsys.errors import UserError

_SYNC_SECONDS = 20
_KEPT_CODES = 16  # the latest are remembered, so that an error can say that one has been used
_UNNAMED = "Unnamed device"
_REVOKED = "revoked"  # the subject of the notification that this device is out

WordsState = Literal["here", "saved", "elsewhere", "none"]


@dataclass(frozen=True)
class Device:
    name: str
    this: bool
    id: str
    added: float | None


@dataclass(frozen=True)
class DeviceCode:
    code: str
    expires: float


@dataclass(frozen=True)
class Revoked:
    name: str
    id: str
    told: bool  # false while no server or friend has heard. Until one has, the device can go on


class OwnDevices:
    def __init__(
        self,
        home: Path,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        people: People,
        invites: Invites,
        friends: Friends,
        circles: Circles,
        circle_list: CircleList,
        notifications: Notifications,
    ) -> None:
        self._words_id = hash(""), ""  # a cache for `_kept_words`: their hash, and their key's id
        self._home, self._context, self._db, self._delivery = home, context, context.db, delivery
        self._rosters, self._history, self._preferences = delivery.rosters, history, preferences
        self._people, self._invites, self._friends, self._circles = people, invites, friends, circles
        self._notifications = notifications
        FriendsDevices(context, delivery.rosters, preferences, people)
        deeds = Deeds(context.me, people, circle_list, preferences)
        self.aside = Review(context, delivery, history, preferences, people, deeds, notifications)
        delivery.handle(Link, self._link)
        delivery.handle(DeviceNotice, lambda peer, notice: None)  # its letter's card has the new roster
        delivery.rosters.changed.listen(self._changed)
        preferences.follow("device", self._named)
        # Another device's saying so does not erase our copy of the words, or a thief could destroy it.
        preferences.follow("words saved", lambda *change: context.emit(Happened.DEVICE))
        context.events.on(lambda event: self.settle(), Happened.CAUGHT_UP)
        context.events.on(self._second_words, Happened.SECOND_WORDS)
        context.events.on(self._copied, Happened.WRITTEN_ELSEWHERE)

    @property
    def revoked(self) -> bool:
        """Whether this device is out. It still shows what it holds."""
        return self._rosters.revoked

    def all(self) -> list[Device]:
        """Those that are in, the oldest first."""
        return sorted(map(self._device, self._rosters.own.active), key=lambda device: device.added or 0)

    def add(self) -> DeviceCode:
        """A code that links one new device, for ten minutes and while this peer runs."""
        self._check_able()
        if len(self._rosters.own.active) >= limits.MAX_DEVICES:
            raise UserError(f"You have {limits.MAX_DEVICES} devices, which is the most. Revoke one first.")
        if not has_room(self._rosters.own):
            raise UserError(
                "You have linked as many devices as can be. Recover with your words to begin afresh."
            )
        invite, expires = (
            self._invites.new(secrets.token_bytes(16)),
            self._context.clock() + limits.LINK_SECONDS,
        )
        invite.link = True
        invite.ClearField("token")
        self._save_code(invite.secret, {"expires": expires})
        return DeviceCode(write_invite(self._context.identity, invite), expires)

    def rename(self, name: str, new_name: str) -> Device:
        device = self._find(name)
        self._check_able()
        self._name(device.id, new_name, device.added)
        return self._device(device.id)

    async def revoke(self, name: str) -> Revoked:
        """Put another device out. What it has written stays, as far as this one can fetch it now.

        It knows our invites, so those end too.
        """
        self._check_able()
        with trio.move_on_after(_SYNC_SECONDS):
            await self._history.sync(self._history.own)
            await self._history.sync()
        self._check_able()
        if (device := self._find(name)).this:
            raise UserError(f"{device.name} is this device. Revoke it from another of yours.")
        if device.id in (own := self._rosters.own).active:
            with self._db.transaction():
                self._rosters.save(own, own.without(self._context.identity, device.id))
                self._history.cuts.cut_revoked()
                # Reactions that only the revoked device had received would be lost with it.
                self._delivery.send(self._people.members(), Resync())
                self._shut_out()
        with trio.move_on_after(_SYNC_SECONDS):
            await self._history.sync()
        return Revoked(device.name, device.id, self._history.cuts.has_told())

    @property
    def words_state(self) -> WordsState:
        """`elsewhere` means that another device made them, and that nobody has confirmed saving them."""
        if self._kept_words():
            return "here"
        if self._preferences.get("words saved"):
            return "saved"
        return "elsewhere" if self._rosters.own.words else "none"

    def words(self) -> str:
        if found := self._kept_words():
            return found
        if (state := self.words_state) == "saved":
            raise UserError("You have saved or used your recovery words, so this device does not keep them.")
        if state == "none":
            raise UserError("You have no recovery words yet. This device gets them once it has caught up.")
        raise UserError("Your recovery words are only on the device that made them. Look for them there.")

    def confirm_words(self) -> None:
        """Their owner has a copy, so they leave this device for good."""
        if self.words_state != "saved":
            self.words()
            self._preferences.set("words saved", True)
        words.forget_words(self._home)
        self._context.emit(Happened.DEVICE)

    def prepare(self) -> None:
        """Call before our card is signed, since the first card that anyone sees must name our words."""
        self._rosters.settle_own()
        if not self._delivery.restored:
            self._make_words()

    def settle(self) -> None:
        """Finish setting up a new device. This waits until it has caught up with what the others did."""
        if not self._history.caught_up or self.revoked:
            return
        self._make_words()
        with self._db.transaction():
            self._notifications.withdraw_about("device", "", _REVOKED)
            if former_identity(self._db):
                keep_former(self._db, None)
                self._db.after_commit(self._db.scrub)
            if not self._preferences.get(f"device/{self._context.device}"):
                self._name(self._context.device, self._db.setting(NAME, _UNNAMED), self._context.clock())
            # The circles must be back before their invites can be ended.
            if self._db.setting("recovered") and not self._history.behind():
                self._db.set_setting("recovered", None)
                self._preferences.set("words saved", True)
                self._shut_out()

    def _make_words(self) -> None:
        """Make the recovery words, if the person has none yet."""
        identity, own = self._context.identity, self._rosters.own
        # Only the first device's key, which is the person's id, can put them in the roster.
        signer = next(
            (each for each in (identity, former_identity(self._db)) if each and each.peer_id == own.person),
            None,
        )
        if signer and not own.words:
            words.keep_words(self._home, made := words.new_words())
            key = words.key_of(made)
            with self._db.transaction():
                self._rosters.save(own, own.changed(signer, Kind(kind=Kind.WORDS, device=key.public)))
                self._rosters.keep_escrow(own.person, make_escrow(key, identity))

    def _kept_words(self) -> str:
        """The words on this device, if the roster names them. A crash may have left some that it does not."""
        kept = words.kept_words(self._home)
        # Each status asks this, and working out the key is slow by design.
        if (digest := hash(kept)) != self._words_id[0]:
            self._words_id = digest, words.key_of(kept).peer_id if kept else ""
        return kept if kept and self._words_id[1] == self._rosters.own.words else ""

    def _shut_out(self) -> None:
        """End what a revoked device could still use, and tell our friends."""
        self._friends.end_invites()
        self._friends.greet_again()
        self._circles.revoke_invites()
        # A friend would otherwise go on looking for us wherever the revoked device last said.
        self._delivery.send(self._people.known.personal_friends(), DeviceNotice())

    async def _link(self, device: str, link: Link) -> Linked:
        check_size("name", link.name, limits.MAX_NAME)
        code, own = self._codes().get(content_id(link.secret)), self._rosters.own
        if code is None or self.revoked:
            raise Violation(Code.BAD_INVITE, "the other device does not know it")
        if code.get("used_by", device) != device or ("used_by" in code and device not in own.active):
            raise Violation(Code.BAD_INVITE, "it has been used")
        if "used_by" not in code:  # if the same device comes again, our reply was lost
            if self._context.clock() > code["expires"]:
                raise Violation(Code.BAD_INVITE, "it has expired")
            if len(own.active) >= limits.MAX_DEVICES or not has_room(own):
                raise Violation(Code.BAD_INVITE, "there is no room for another device")
            with self._db.transaction():
                self._save_code(link.secret, {"used_by": device})
                change = Kind(kind=Kind.LINK, device=public_key(device))
                self._rosters.save(own, own.changed(self._context.identity, change))
                self._name(device, tidy_name(link.name) or _UNNAMED, self._context.clock())
                self._tell_linked(device)
        with trio.move_on_after(_SYNC_SECONDS / 4):
            await self._history.sync(self._history.own)
        identity = self._context.identity
        return Linked(
            roster=self._rosters.own.data, secrets=[secret.data for secret in identity.secrets],
            deputy=identity.deputy, mailboxes=self._delivery.mail.mailboxes, name=self._device(device).name,
        )  # fmt: skip

    def _codes(self) -> dict[str, dict[str, Any]]:
        codes: dict[str, dict[str, Any]] = json.loads(self._db.setting(CODES, "{}"))
        return codes

    def _save_code(self, secret: bytes, state: dict[str, Any]) -> None:
        codes = self._codes() | {content_id(secret): state}
        self._db.set_setting(CODES, json.dumps(dict(list(codes.items())[-_KEPT_CODES:])))

    def _check_able(self) -> None:
        self._history.check_device()
        if not self._history.caught_up:
            raise UserError("This device has not caught up yet. Try again once it has.")

    def _device(self, device: str) -> Device:
        this, saved = device == self._context.device, self._preferences.get(f"device/{device}", {})
        name = saved.get("name") or (self._db.setting(NAME, _UNNAMED) if this else _UNNAMED)
        return Device(name, this, device, saved.get("added"))

    def _find(self, name: str) -> Device:
        """One that is out is found too, so that revoking it again does no harm."""
        check_text("device", name)
        wanted, active = tidy_name(name).casefold(), self.all()
        for among in (active, [self._device(each) for each in self._preferences.under("device")]):
            if found := [each for each in among if wanted in (each.name.casefold(), each.id.casefold())]:
                if len(found) > 1 and among is active:
                    ids = ", ".join(each.id for each in found)
                    raise UserError(f"Several devices are called {name}. Give an id: {ids}.")
                return found[0]
        raise UserError(
            f"You have no device called {name}. Yours are: {', '.join(each.name for each in active)}."
        )

    def _name(self, device: str, name: str, added: float | None) -> None:
        check_text("name", name)
        if not (name := tidy_name(name)):
            raise UserError("The name is empty. Give one by which you will know the device.")
        check_size("name", name, limits.MAX_NAME)
        saved = self._preferences.under("device")
        taken = {each["name"].casefold() for other, each in saved.items() if each and other != device}
        choices = (name, *(f"{name} {number}" for number in range(2, len(taken) + 2)))
        free = next(choice for choice in choices if choice.casefold() not in taken)
        self._preferences.set(f"device/{device}", {"name": free, "added": added})

    def _named(self, device: str, saved: Any, local: bool) -> None:
        self._context.emit(Happened.DEVICE)
        fresh = not local and self._history.caught_up and not self._db.setting(f"linked/{device}")
        self._db.set_setting(f"linked/{device}", True)
        if fresh and device in self._rosters.siblings():
            self._tell_linked(device)

    def _tell_linked(self, device: str) -> None:
        text = f"{self._device(device).name} is now one of your devices. If it is not yours, revoke it."
        self._notifications.add("device", self._context.me, text=text)

    def _changed(self, change: tuple[Devices, Devices]) -> None:
        before, after = change
        here = self._context.device
        if after.person == self._context.me and here in before.active and here not in after.active:
            how = (
                "Your recovery words were used elsewhere"
                if after.era > before.era
                else "This device was revoked"
            )
            text = (
                f"{how}, so it gets nothing new and cannot write. Link it again, or use your recovery words."
            )
            self._notifications.add("device", after.person, text=text, subject=_REVOKED)

    def _second_words(self, event: Event) -> None:
        if event.peer == self._context.me:
            text = "A copy of your key has made other recovery words. Those that friends saw first stand."
        elif self._people.is_friend(event.peer):
            name = self._people.label(event.peer)
            text = (
                f"Someone with an old key of {name}'s has shown new recovery words, which were ignored. "
                f"Ask {name} whether a backup or a device was stolen."
            )
        else:
            return
        self._notifications.add("device", event.peer, text=text)

    def _copied(self, event: Event) -> None:
        """A home that was copied by hand becomes a device of its own when it next starts."""
        if not self._history.behind() and not self._delivery.mailbox:
            want_new_key(self._db)
