"""Writing our own posts: publishing, editing, unpinning and deleting."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost, thread_mark
from overlay.social.attachments import Attachments, check_files
from overlay.social.audiences import audience_of, space_for
from overlay.social.circles.circle_list import CircleList
from overlay.social.circles.moderation import Moderation
from overlay.social.images import Image
from overlay.social.pictures import seal_picture
from overlay.social.preferences import Preferences
from overlay.social.profile import OwnProfile
from overlay.social.questions import Question, make_poll, moved_event, occasion_of
from overlay.social.tallies import Tallies
from overlay.wire import limits
from overlay.wire.kinds import Kind
from overlay.wire.posts import read_post
from overlay.wire.records import check_size, check_text, content_id
from overlay.wire.schema.social_pb2 import Attachment, Edit, Occasion, Pin, Post
from recsys.errors import UserError

_CLOCK_SLACK = 300  # seconds by which an app's date may lie ahead of our clock


class Posts:
    def __init__(
        self,
        context: Context,
        history: History,
        preferences: Preferences,
        profile: OwnProfile,
        archive: Archive,
        circle_list: CircleList,
        tallies: Tallies,
        attachments: Attachments,
        moderation: Moderation,
    ) -> None:
        self._attachments, self._moderation = attachments, moderation
        self._context, self._db, self._history, self._preferences = context, context.db, history, preferences
        self._profile, self._archive, self._circle_list = profile, archive, circle_list
        self._tallies = tallies

    def publish(
        self,
        text: str,
        *,
        public: bool = False,
        pictures: Sequence[Image] = (),
        files: Sequence[Attachment] = (),
        poll: Question | None = None,
        content_type: str = "",
        circle: str = "",
        pinned_until: float | None = None,
        key: str | None = None,
        created: float | None = None,
    ) -> str:
        """Write a post for personal friends, for a circle by name or id, or for everyone. Returns its id.

        An app can give its own `key` and date. Publishing a key again makes no second post: it returns the
        same id, and edits the post if the text is new. A post that has been deleted stays deleted.
        """
        check_text("content type", content_type)
        check_text("circle's name", "" if circle is None else circle)
        for image in pictures:
            check_text("picture's description", image.alt)
        check_files(files, len(pictures))
        if poll is not None and isinstance(text, str) and not text.strip():
            raise UserError("The poll has no question, or the event no name. Write it as the post's text.")
        _check_words(text, bool(pictures or files))
        if poll is not None and public:
            raise UserError(
                "A poll is for your friends or a circle, since in public anyone can make up voters."
            )
        if public and circle:
            raise UserError("A post is either public or for a circle. Choose one.")
        check_size("content type", content_type, limits.MAX_NAME)
        if key is not None and (earlier := self.published_as(key)):
            if self._archive.get(earlier):
                self.edit(earlier, text)
            return earlier
        post = Post(
            author=self._context.me, nonce=os.urandom(16), created=self._date(created), text=text,
            content_type=content_type, public=public,
            circle=circle and self._circle_list.postable(circle, pinning=pinned_until is not None).id,
            author_name=self._profile.name if public else "", files=files,
        )  # fmt: skip
        if poll is not None:
            post.poll.CopyFrom(make_poll(poll, self._context.clock()))
        if pinned_until is not None:
            self._check_pin(pinned_until, post.created / 1000)
            post.pinned_until = round(pinned_until * 1000)
        sealed = [seal_picture(image, post) for image in pictures]
        read_post(body := post.SerializeToString())
        id, audience = content_id(body), audience_of(post)
        space = space_for(self._preferences, post.author, audience)
        with self._db.transaction():
            self._tallies.open(id, audience, post.created / 1000)
            marks, pieces = [thread_mark(post.author, id)], self._attachments.claim(files)
            self._history.write(space, Kind.POST, body, marks=marks, files=sealed, pieces=pieces)
            if key is not None:
                self._preferences.set(f"post/{key}", id)
            if public:  # members follow that space only once they hear that it holds something
                self._profile.announce()
        return id

    def edit(self, prefix: str, text: str) -> str:
        """Replace the text of a post of ours. It keeps its id, its replies and its likes."""
        post = self.find(prefix)
        _check_words(text, bool(post.post.pictures or post.post.files))
        if text != post.text:
            self._edit(post, text, Edit.FromString(post.edit or b"").event)
        return post.id

    def reschedule(
        self,
        prefix: str,
        starts: float | None = None,
        ends: float | None = None,
        *,
        all_day: bool = False,
        place: str | None = None,
    ) -> str:
        """Give an event of ours another time or place. Its answers stay, and its readers are told.

        `starts`, `ends` and `all_day` are as in a `Question`, and go together.
        """
        post = self.find(prefix)
        event = moved_event(post.poll, starts, ends, all_day, place)
        if event != occasion_of(post.poll):
            self._edit(post, post.text, event)
        return post.id

    def unpin(self, prefix: str) -> str:
        """End the pin of a post of ours, or of any in a circle that we organise, for all its readers."""
        post = self._governed(prefix)
        if (post.pinned_until or 0) <= self._context.clock():
            raise UserError("That post is not pinned, so there is nothing to end.")
        if post.author == self._context.me:
            self._revise(post, Kind.PIN, Pin(until=0))
        else:
            self._moderation.unpin(post)
        return post.id

    def delete(self, prefix: str) -> str:
        """Erase a post of ours, with its reactions, replies and pictures, here and at every holder.

        Another's post, in a circle that we organise, is hidden at once and erased after 30 days.
        """
        if (post := self._governed(prefix)).author == self._context.me:
            self._history.delete(self._archive.space_of(post), post.thread, bytes.fromhex(post.id))
        else:
            self._moderation.delete(post)
        return post.id

    def find(self, prefix: str) -> HeldPost:
        try:
            return self._archive.find(prefix, self._context.me, "post of yours")
        except UserError:
            if self._is_anothers(prefix):
                raise UserError("No post of yours has that id. It is someone else's.") from None
            raise

    def _is_anothers(self, prefix: str) -> bool:
        with suppress(UserError):
            return self._archive.find(prefix).author != self._context.me
        return False

    def _governed(self, prefix: str) -> HeldPost:
        """A post of ours, or else one in a circle that we organise."""
        with suppress(UserError):
            if self._circle_list.organises((post := self._archive.find(prefix)).audience):
                return post
        return self.find(prefix)

    def _edit(self, post: HeldPost, text: str, event: Occasion) -> None:
        """Only a post's latest edit stands, so each also says what has not changed."""
        edited = round(self._context.clock() * 1000)
        self._revise(post, Kind.EDIT, Edit(text=text, edited=edited, event=event if event.starts else None))

    def _revise(self, post: HeldPost, kind: Kind, revision: Edit | Pin) -> None:
        if (circle := post.post.circle) and self._circle_list.state(
            self._circle_list.find(circle)
        ) != "pending":
            self._circle_list.writable(circle)
        space, topic = self._archive.space_of(post), bytes.fromhex(post.id)
        self._history.write(space, kind, revision, topic=topic, marks=[post.thread])

    def published_as(self, key: str) -> str | None:
        """The id of the post that was published with this key, even if it has been deleted since."""
        check_text("key", key)
        check_size("key", key, 4 * limits.MAX_NAME)
        if not key:
            raise UserError("The key is empty. Give one that names this post alone, or none.")
        id: str | None = self._preferences.get(f"post/{key}")
        # After a restore, we may not know of the key yet, or know of it and still lack its post.
        missing = id and not self._archive.get(id) and not self._archive.is_deleted(self._context.me, id)
        if not self._history.caught_up or (missing and self._history.behind()):
            raise UserError(
                "This peer was restored, and may not know that key yet. Try again once it has caught up."
            )
        return None if missing else id

    def _date(self, created: float | None) -> int:
        now = self._context.clock()
        if created is None:
            return round(now * 1000)
        if (
            not isinstance(created, int | float)
            or not math.isfinite(created)
            or not 0 <= created <= now + _CLOCK_SLACK
        ):
            raise UserError(
                f"The post cannot be dated {created!r}. Give a time in the past, in Unix seconds."
            )
        return round(min(created, now) * 1000)

    def _check_pin(self, until: float, created: float) -> None:
        days = limits.PIN_SECONDS // limits.DAY
        if not self._context.clock() < until <= created + limits.PIN_SECONDS + 1:
            raise UserError(
                f"A pin must end in the future, and within {days} days of its post. Choose such a time."
            )
        if sum(post.author == self._context.me for post in self._archive.pinned()) >= limits.MAX_PINS:
            raise UserError(f"You have {limits.MAX_PINS} pinned posts. Unpin one, or wait for one to end.")


def _check_words(text: str, has_more: bool) -> None:
    check_text("post", text)
    if not text.strip() and not has_more:
        raise UserError("The post is empty. Write something, or add a picture or a file.")
    check_size("text", text, limits.MAX_TEXT)
