"""All that a peer holds for its owner, as tables of plain values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from overlay.store.database import Database
from overlay.wire.circles import circle_name
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Answer, React, Signed
from overlay.wire.schema.social_pb2 import Picture, Post, Remark

Rows = Iterator[tuple[object, ...]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = 253_402_300_799  # of the year 9999; another peer's clock may say anything


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    columns: str
    rows: Callable[[], Rows]


class Contents:
    def __init__(self, db: Database, me: str) -> None:
        self._db, self._me = db, me
        self._names = dict(db.rows("SELECT peer, name FROM people")) | {me: db.setting("name", "")}

    def tables(self) -> list[Table]:
        reaction = "user user_name post author author_name kind text time"
        return [
            Table("profile", "You", "peer_id name counted_in_tallies", self._profile),
            Table(
                "posts", "Your posts", "post author time audience text content_type pinned_until", self._posts
            ),
            Table("pictures", "Their pictures", "post file alt width height", self._pictures),
            Table("reactions_received", "Reactions to your posts", reaction, self._received),
            Table("reactions_sent", "Your reactions to others' posts", reaction, self._sent),
            Table(
                "replies",
                "Replies by you, or under your posts",
                "reply post user user_name text time",
                self._replies,
            ),
            Table(
                "people",
                "Everyone whom you know",
                "peer_id name friend pending followed muted blocked",
                self._people,
            ),
            Table("circles", "Your circles, past and present", "circle name organiser state", self._circles),
            Table(
                "audiences",
                "Who is in 'friends', and in each circle",
                "audience peer_id name",
                self._audiences,
            ),
            Table(
                "timeline",
                "Others' posts that you hold now",
                "post author author_name time text from",
                self._timeline,
            ),
            Table(
                "notifications", "What you were told", "kind peer_id name post text time", self._notifications
            ),
            Table(
                "messages_sent",
                "What has left your peer",
                "peer_id name kind messages bytes last",
                self._messages,
            ),
            Table("servers", "The servers that your peer knows", "address", self._servers),
            Table("pools", "Your pools", "pool name coordinator", self._pools),
            Table(
                "pool_ratings",
                "Your ratings in them",
                "pool user item title rating contributed",
                self._pool_ratings,
            ),
        ]

    def pictures(self) -> Iterator[tuple[str, Picture]]:
        """Each picture of ours, with its post's id."""
        for post, body in self._db.connection.execute("SELECT id, body FROM posts WHERE body IS NOT NULL"):
            for picture in Post.FromString(body).pictures:
                yield post, picture

    def _name(self, peer: str) -> str:
        return str(self._names.get(peer, ""))

    def _query(self, sql: str) -> Iterator[Any]:
        return self._db.connection.execute(sql)

    def _profile(self) -> Rows:
        yield self._me, self._name(self._me), not self._db.setting("uncounted", 0)

    def _posts(self) -> Rows:
        sql = (
            "SELECT id, created, audience, pinned_until, body FROM posts WHERE body IS NOT NULL ORDER BY seq"
        )
        for post, created, audience, pinned, body in self._query(sql):
            content = Post.FromString(body)
            kind = content.content_type or "text/plain"
            yield post, self._me, _time(created), audience, content.text, kind, pinned and _time(pinned)

    def _pictures(self) -> Rows:
        for post, picture in self.pictures():
            yield post, picture_file(picture), picture.alt, picture.width, picture.height

    def _received(self) -> Rows:
        sql = "SELECT peer, id, at, reactions FROM ratings JOIN posts ON seq = post ORDER BY at"
        for peer, post, at, reactions in self._query(sql):
            yield from self._reactions(peer, post, self._me, at, reactions)

    def _sent(self) -> Rows:
        for row in self._query("SELECT post, author, at, reactions FROM my_reactions ORDER BY at"):
            yield from self._reactions(self._me, *row)

    def _reactions(self, user: str, post: str, author: str, at: float, reactions: bytes) -> Rows:
        for each in React.FromString(reactions).reactions:
            yield user, self._name(user), post, author, self._name(author), each.kind, each.text, _time(at)

    def _replies(self) -> Rows:
        for reply, signed in self._query(
            """SELECT id, remark FROM replies WHERE remark IS NOT NULL
               UNION ALL SELECT id, remark FROM my_replies WHERE NOT withdrawn"""
        ):
            remark = Remark.FromString(Signed.FromString(signed).body)
            name = self._name(remark.writer) or remark.writer_name
            yield reply, remark.post, remark.writer, name, remark.text, _time(remark.created / 1000)

    def _people(self) -> Rows:
        for peer, name, *states in self._query(
            """SELECT peer, name, peer IN (SELECT peer FROM friendships), pending, followed, muted, blocked
               FROM people ORDER BY name_key, peer"""
        ):
            yield peer, name, *map(bool, states)

    def _circles(self) -> Rows:
        for circle, charter, *rest in self._query("SELECT id, charter, organiser, state FROM circles"):
            yield circle, circle_name(charter), *rest

    def _audiences(self) -> Rows:
        for audience, peer in self._query("SELECT audience, peer FROM friendships ORDER BY 1, 2"):
            yield audience, peer, self._name(peer)

    def _timeline(self) -> Rows:
        for source, answer in self._query("SELECT source, answer FROM shelves"):
            for entry in Answer.FromString(answer).entries:
                post = Post.FromString(entry.post)
                name, created = self._name(post.author) or post.author_name, _time(post.created / 1000)
                yield content_id(entry.post), post.author, name, created, post.text, source

    def _notifications(self) -> Rows:
        for kind, peer, post, text, at in self._query("SELECT kind, peer, post, text, at FROM notifications"):
            yield kind, peer, self._name(peer), post, text, _time(at)

    def _messages(self) -> Rows:
        for peer, *counts, last in self._query("SELECT peer, kind, messages, bytes, last FROM sent"):
            yield peer, self._name(peer), *counts, _time(last)

    def _servers(self) -> Rows:
        return self._query("SELECT address FROM servers")

    def _pools(self) -> Rows:
        return self._query("SELECT id, name, coordinator FROM pools")

    def _pool_ratings(self) -> Rows:
        for pool, document in self._query("SELECT pool, charter FROM pool_charters"):
            from overlay.pools.charter import read_charter  # numpy, only for a peer that has a pool

            charter = read_charter(document)
            for item, steps, spent in self._db.rows(
                """SELECT item, steps, round IS NOT NULL FROM pool_ratings
                   LEFT JOIN pool_spent USING (pool, item) WHERE pool = ?""",
                pool,
            ):
                rating = round(steps * charter.scale.step, 9)
                yield pool, self._me, charter.catalogue.items[item], charter.title(item), rating, bool(spent)


def picture_file(picture: Picture) -> str:
    return f"pictures/{picture.id}.webp"


def _time(seconds: float) -> str:
    moment = _EPOCH + timedelta(seconds=min(seconds, _LAST_SECOND))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
