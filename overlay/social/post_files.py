"""The files of posts: opening one, and listing those of a circle."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost
from overlay.social.attachments import Attachments, ItemFile, OpenFile
from overlay.social.circles.circle_list import CircleList
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.wire.kinds import Sort
from overlay.wire.spaces import Space
from recsys.errors import UserError


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedFile(ItemFile):
    post: str
    author: str
    author_name: str
    created: float


@dataclass(frozen=True, slots=True)
class FilePage:
    files: list[ListedFile]
    cursor: str | None  # for the next page, if there is one


class PostFiles:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        circle_list: CircleList,
        attachments: Attachments,
        notifications: Notifications,
    ) -> None:
        self._me, self._db, self._people, self._archive = context.me, context.db, people, archive
        self._circle_list, self._attachments, self._notifications = circle_list, attachments, notifications
        archive.arrived.listen(self._index)
        archive.gone.listen(
            lambda post: self._db.write("DELETE FROM posts_with_files WHERE post = ?", post.seq)
        )
        history.uploads.refused.listen(self._refused)
        history.uploads.displaced.listen(self._displaced)

    def of(self, post: HeldPost) -> list[ItemFile]:
        files = post.post.files
        return self._attachments.describe(self._archive.space_of(post), post.thread, files) if files else []

    def status(self, prefix: str) -> list[ItemFile]:
        """A post's files, with how far each has been sent or fetched."""
        return self.of(self._shown(prefix))

    def open(self, prefix: str, number: int = 1) -> OpenFile:
        """One of a post's files, counted from 1."""
        post = self._shown(prefix)
        if not (files := post.post.files):
            raise UserError("That post has no file. Check its id.")
        if not isinstance(number, int) or not 1 <= number <= len(files):
            has = "one file" if len(files) == 1 else f"{len(files)} files"
            raise UserError(f"That post has {has}, so there is no number {number!r}. They count from 1.")
        return self._attachments.open(
            self._archive.space_of(post), post.thread, post.author, files[number - 1]
        )

    def newest(self, circle: str | None = None, *, limit: int = 50, cursor: str | None = None) -> FilePage:
        """The files of a circle, or all, newest first. A page ends with the post that reaches `limit`."""
        if not isinstance(limit, int) or limit < 1:
            raise UserError("A page holds at least one file. Give a higher limit.")
        last = self._archive.get(cursor) if cursor else None
        if cursor and last is None:
            raise UserError("That page of files is out of date. Load the first page again.")
        files = list[ListedFile]()
        for seq in self._db.column(
            """SELECT post FROM posts_with_files WHERE audience = coalesce(?, audience)
               AND (date, post) < (?, ?) ORDER BY date DESC, post DESC""",
            None if circle is None else self._circle_list.find(circle).id,
            *((last.date, last.seq) if last else (float("inf"), 0)),
        ):
            if (post := self._archive.by_key(seq)) and not self._people.is_blocked(post.author):
                if len(files) >= limit:
                    return FilePage(files, files[-1].post)
                name = self._people.label(post.author, post.post.author_name)
                files += [
                    ListedFile(
                        **asdict(each), post=post.id, author=post.author, author_name=name, created=post.date
                    )
                    for each in self.of(post)
                ]
        return FilePage(files, None)

    def _shown(self, prefix: str) -> HeldPost:
        post = self._archive.find(prefix)
        if self._people.is_blocked(post.author):
            name = self._people.label(post.author)
            raise UserError(f"That post is by {name}, whom you blocked. Unblock them to see it.")
        return post

    def _index(self, posts: Sequence[HeldPost]) -> None:
        rows = [(post.seq, post.audience, post.date) for post in posts if post.post.files]
        self._db.write_many("INSERT OR REPLACE INTO posts_with_files VALUES (?, ?, ?)", rows)

    def _refused(self, space: Space) -> None:
        self._tell(
            f"A file or picture that you sent{self._where(space)} does not fit on the server. Until there is "
            "room, others can fetch it only while you are online."
        )

    def _displaced(self, space: Space) -> None:
        self._tell(
            f"The server is full, so older files made way for what you sent{self._where(space)}. "
            "One of those can now be fetched only once someone who has it has been online."
        )

    def _where(self, space: Space) -> str:
        entry = self._circle_list.get(space.nonce.hex()) if space.sort is Sort.CIRCLE else None
        return f" to {self._circle_list.label(entry)}" if entry else ""

    def _tell(self, text: str) -> None:
        self._notifications.add("refused", self._me, text=text)
