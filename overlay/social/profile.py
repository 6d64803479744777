"""Our own name, picture and wishes, and friends' copies of them."""

from collections.abc import Iterable

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.people import People, tidy_name
from overlay.wire import limits
from overlay.wire.records import check_size, check_text
from overlay.wire.schema.core_pb2 import Ack, Answer, Profile
from recsys.errors import UserError


class OwnProfile:
    def __init__(self, context: Context, delivery: Delivery, people: People) -> None:
        self._context, self._db, self._delivery, self._people = context, context.db, delivery, people
        if not self.name:
            self._db.set_setting("name", "peer-" + context.me[-6:])
        delivery.handle(Profile, self._receive)
        delivery.outbox.composes(Profile, lambda peer: self.message())
        # Every durable message carries our card, so this one spreads a new card.
        context.events.on("card", lambda event: self.send(people.members()))

    @property
    def name(self) -> str:
        return self._people.label(self._context.me)

    @property
    def counted(self) -> bool:
        """Whether our likes and comments enter friends' noisy tallies."""
        return not self._db.setting("uncounted", 0)

    def update(
        self, name: str | None = None, avatar: bytes | None = None, counted: bool | None = None
    ) -> None:
        """`avatar` comes from `prepare_avatar`; empty bytes remove it."""
        before = self.message()
        with self._db.transaction():
            if name is not None:
                check_text("name", name)
                if not (name := tidy_name(name)):
                    raise UserError("The name is empty. Give one that your friends will know.")
                self._db.set_setting("name", name)
            if avatar is not None:
                if not isinstance(avatar, bytes):
                    raise UserError(f"The profile picture must be bytes, not {type(avatar).__name__}.")
                self._db.set_setting("avatar", avatar)
            if counted is not None:
                self._db.set_setting("uncounted", not counted)
            _check(after := self.message())
            if after != before:
                self.send(self._people.members())
                self._context.emit("person", self._context.me)

    def message(self) -> Profile:
        return Profile(
            name=self.name, avatar=self._people.avatar(self._context.me), uncounted=not self.counted
        )

    def send(self, peers: str | Iterable[str]) -> None:
        self._delivery.outbox.send_fresh(peers, Profile)

    def greet(self, peer: str) -> None:
        """For a friendship that a circle made, where either side may learn of it first."""
        hello = self.message()
        hello.hello = True
        self._delivery.send(peer, hello, "hello")

    def take(self, peer: str, profile: Profile) -> None:
        _check(profile)
        if self._people.field(peer, "profile_version") < profile.version <= limits.MAX_VERSION:
            self._people.update(
                peer, name=tidy_name(profile.name), avatar=profile.avatar, uncounted=profile.uncounted,
                profile_version=profile.version,
            )  # fmt: skip

    def _receive(self, peer: str, profile: Profile) -> Ack | None:
        held = self._people.field(peer, "profile_version")
        with self._db.transaction():
            self.take(peer, profile)
            if profile.hello:
                self.send(peer)
                self._delivery.outbox.send_fresh(peer, Answer)
        return Ack(version=held) if held > profile.version else None


def _check(profile: Profile) -> None:
    check_size("name", profile.name, limits.MAX_NAME)
    check_size("profile picture", profile.avatar, limits.MAX_AVATAR)
