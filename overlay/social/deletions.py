"""Others' deletions: a tombstone keeps a post from coming back through a share, a cache or late mail."""

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.people import People
from overlay.social.pictures import Pictures
from overlay.social.posts import Posts
from overlay.social.reposts import Reposts
from overlay.social.shelves import Shelves
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import verify
from overlay.wire.records import check_id
from overlay.wire.schema.core_pb2 import Delete


class Deletions:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posts: Posts,
        shelves: Shelves,
        reposts: Reposts,
        pictures: Pictures,
    ) -> None:
        self._context, self._db, self._delivery, self._people = context, context.db, delivery, people
        self._posts, self._shelves, self._reposts, self._pictures = posts, shelves, reposts, pictures
        delivery.handle(Delete, self._receive)
        people.on_block.append(reposts.remove_by)
        context.events.on(
            "deleted", lambda event: shelves.remove(event.post) if event.peer == context.me else None
        )

    def resend(self, author: str) -> None:
        """Hand an author their own deletions, which a restore may have undone."""
        for post, signature in self._db.rows(
            "SELECT post, signature FROM tombstones WHERE author = ?", author
        ):
            self._delivery.send(author, Delete(post=post, author=author, signature=signature), post)

    def _receive(self, peer: str, delete: Delete) -> None:
        post, author = delete.post, delete.author
        check_id(post)
        if author not in (peer, self._context.me):
            raise Violation(Code.FORBIDDEN, "only its author deletes a post")
        verify(author, "deletion", post.encode(), delete.signature)
        if author == self._context.me:
            if self._posts.get(post):
                self._posts.delete(post)
            return
        held = self._shelves.get(post)
        owner = held.post.author if held else self._reposts.author_of(post)
        # A stranger's tombstone is worth a row only for a post that we hold.
        if owner == author or (
            owner is None and self._people.is_friend(author) and not self._posts.get(post)
        ):
            self._bury(delete, ours_to_remove=owner == author)

    def _bury(self, delete: Delete, ours_to_remove: bool) -> None:
        post, author = delete.post, delete.author
        with self._db.transaction():
            if not self._db.write(
                "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)", author, post, delete.signature
            ):
                return
            if (
                self._db.value("SELECT count(*) FROM tombstones WHERE author = ?", author)
                > limits.MAX_TOMBSTONES
            ):
                self._db.write(
                    """DELETE FROM tombstones
                       WHERE rowid = (SELECT min(rowid) FROM tombstones WHERE author = ?)""",
                    author,
                )
            self._db.write(
                "DELETE FROM notifications WHERE post = ? AND peer = ? AND kind != 'refused'", post, author
            )
            self._pictures.remove(post)  # they outlast the post's place in the cache
            if ours_to_remove:
                self._shelves.remove(post)
                self._reposts.remove(post)
                self._context.emit("deleted", author, post)
                self._db.after_commit(self._db.scrub)
