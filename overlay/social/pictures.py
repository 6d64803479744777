"""Pictures: encrypted once, under a key that only the post carries, and fetched when somebody looks."""

from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.images import Image, is_showable
from overlay.wire import limits
from overlay.wire.cards import split_address
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.records import check_size, content_id
from overlay.wire.schema.core_pb2 import Blob, GetBlob, GetPicture, Picture, Post, PutBlob
from recsys.errors import UserError

CACHE_BYTES = 256 * limits.MIB  # the pictures looked at least recently go first
_NONCE = bytes(12)  # each key encrypts one picture, once
_MOVED = 64  # the newest pictures, which follow us to a new mailbox


def decrypt_picture(picture: Picture, data: bytes) -> bytes:
    try:
        image = ChaCha20Poly1305(picture.key).decrypt(_NONCE, data, None)
    except (InvalidTag, ValueError):
        image = b""
    if not is_showable(image):
        raise UserError("That picture is damaged, or too large to show. Ask its author to post it again.")
    return image


class Pictures:
    def __init__(self, context: Context, delivery: Delivery) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        delivery.handle(GetPicture, self._serve)
        context.events.on("mailbox", lambda event: self._stock(event.peer))

    def seal(self, image: Image, post: Post) -> bytes:
        """Encrypt `image`, and describe it in `post`."""
        check_size("picture's description", image.alt, limits.MAX_ALT)
        check_size("picture", image.data, limits.MAX_PICTURE - 16)
        key = ChaCha20Poly1305.generate_key()
        data = ChaCha20Poly1305(key).encrypt(_NONCE, image.data, None)
        post.pictures.add(id=content_id(data), key=key, alt=image.alt, width=image.width, height=image.height)
        return data

    def keep_own(self, post: str, data: bytes) -> None:
        self._insert(post, data, own=True)
        self._put(self._delivery.mail.server_ids(), content_id(data), data)

    def remove(self, post: str) -> None:
        for picture in self._db.column("SELECT id FROM pictures WHERE post = ? AND own", post):
            self._put(self._delivery.mail.server_ids(), picture, b"")
        self._db.write("DELETE FROM pictures WHERE post = ?", post)

    async def read(self, post_id: str, post: Post, picture: Picture) -> bytes:
        """The picture as WebP: from the cache, else from its author, else from the author's mailboxes."""
        data = self._db.value("SELECT data FROM pictures WHERE id = ?", picture.id)
        fetched = data is None
        if fetched:
            data = await self._fetch(post_id, post.author, picture.id)
        image = decrypt_picture(picture, data)
        with self._db.transaction(durable=False):
            if fetched:
                self._insert(post_id, data, own=False)
                self._evict()
            else:
                self._db.write(
                    "UPDATE pictures SET used = ? WHERE id = ? AND NOT own", self._context.clock(), picture.id
                )
        return image

    async def _fetch(self, post: str, author: str, picture: str) -> bytes:
        card = self._delivery.directory.card(author)
        sources: list[tuple[str, str, GetPicture | GetBlob]] = [
            (author, "", GetPicture(post=post, picture=picture))
        ]
        sources += [
            (*split_address(box), GetBlob(owner=author, id=picture))
            for box in (card.mailboxes if card else ())
        ]
        for peer, address, request in sources:
            with suppress(Unreachable, Refused):
                data = (await self._delivery.request(peer, request, Blob, via=address)).data
                if len(data) <= limits.MAX_PICTURE and content_id(data) == picture:
                    return data
        raise Unreachable("That picture cannot be fetched now. Try again when its author is online.")

    def _serve(self, peer: str, get: GetPicture) -> Blob:
        data = self._db.value(
            "SELECT data FROM pictures WHERE id = ? AND post = ? AND own", get.picture, get.post
        )
        if data is None:
            raise Violation(Code.NOT_FOUND, "no such picture")
        return Blob(data=data)

    def _insert(self, post: str, data: bytes, own: bool) -> None:
        self._db.write(
            "INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?, ?, ?)",
            content_id(data), post, own, self._context.clock(), len(data), data,
        )  # fmt: skip

    def _evict(self) -> None:
        self._db.write(
            """DELETE FROM pictures WHERE rowid IN (SELECT id FROM (
                   SELECT rowid AS id, sum(size) OVER (ORDER BY used DESC, rowid DESC) AS newer
                   FROM pictures WHERE own = 0
               ) WHERE newer > ?)""",
            CACHE_BYTES,
        )

    def _put(self, servers: list[str], picture: str, data: bytes) -> None:
        self._delivery.send(servers, PutBlob(id=picture, data=data), picture)

    def _stock(self, server: str) -> None:
        newest = self._db.rows(
            "SELECT id, data FROM pictures WHERE own = 1 ORDER BY used DESC LIMIT ?", _MOVED
        )
        with self._db.transaction():
            for picture, data in reversed(newest):
                self._put([server], picture, data)
