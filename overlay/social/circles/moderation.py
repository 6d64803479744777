"""Keeping order in a circle: what its organisers can do about others' posts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Literal

from overlay.delivery.context import Context
from overlay.history.orders import Order
from overlay.history.service import History
from overlay.social.acquaintances import tidy_name
from overlay.social.archive import Archive, HeldPost, thread_mark
from overlay.social.circles.circle_list import CircleList, Entry
from overlay.social.circles.reports import Reports
from overlay.social.people import People
from overlay.social.prefixes import clean_prefix, only_match
from overlay.social.threads import HeldReply
from overlay.wire import limits
from overlay.wire.circles import MAX_CUT, MAX_ORDERS, MEMBERS, ORGANISERS, TAKEDOWN_SECONDS
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind
from overlay.wire.posts import read_post, read_remark
from overlay.wire.records import check_size, check_text, content_id, parse
from overlay.wire.schema.order_pb2 import Ruling
from overlay.wire.schema.social_pb2 import Reply
from overlay.wire.spaces import mark
from recsys.errors import UserError

Who = Literal["members", "organisers"]

_WHO = {None: 0, "members": MEMBERS, "organisers": ORGANISERS}
_CUT_SECONDS = 60  # between tries
# A new limit starts after the dates of so many of the latest posts, in case their authors' clocks are fast.
_LATEST = 100


@dataclass(frozen=True, slots=True)
class Deleted:
    id: str
    what: Literal["post", "reply"]
    writer: str
    writer_name: str
    by: str
    by_name: str
    text: str  # as it was first written
    erased_at: float  # until then it can be brought back


class Moderation:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        circle_list: CircleList,
        reports: Reports,
    ) -> None:
        self._context, self._history, self._people = context, history, people
        self._archive, self._circle_list, self.report = archive, circle_list, reports.send
        context.every(_CUT_SECONDS, self._cut_limits, first=5)

    def rename(self, which: str, name: str) -> str:
        """Returns the circle's id."""
        entry = self._circle_list.organised(which, "rename it")
        check_text("circle's name", name)
        check_size("circle's name", tidy_name(name), limits.MAX_NAME)
        if tidy_name(name).casefold() != entry.name.casefold():
            self._circle_list.check_name(name)
        self._rule(entry, Ruling(name=tidy_name(name)))
        return entry.id

    def limit(self, which: str, *, posting: Who | None = None, pinning: Who | None = None) -> str:
        """Say who may post, or who may pin. Every member can still reply. Returns the circle's id."""
        entry = self._circle_list.organised(which, "say who may post or pin")
        if not (posting or pinning) or any(each not in tuple(_WHO) for each in (posting, pinning)):
            raise UserError("Say who may post, or who may pin: members or organisers.")
        now = self._context.clock()
        dates = [
            each.post.created + 1 for each in islice(self._archive.newest(audiences=[entry.id]), _LATEST)
        ]
        since = max([round(now * 1000), *(each for each in dates if each < (now + limits.DAY) * 1000)])
        if (rules := self._circle_list.rules(entry)).posters is not None:
            since = rules.since
        self._rule(entry, Ruling(posting=_WHO[posting], pinning=_WHO[pinning], since=since))
        self._context.spawn(self._cut_limits)
        return entry.id

    def delete(self, post: HeldPost) -> None:
        """Hide another's post, with its replies, from everyone at once. It is erased after 30 days."""
        entry = self._circle_list.organised(post.audience, "delete another's post")
        self._order(entry, Kind.TAKEDOWN, b"", os.urandom(16), [post.thread, post.thread])

    def unreply(self, reply: HeldReply) -> None:
        entry = self._circle_list.organised(reply.audience, "remove another's reply")
        marks = [thread_mark(reply.author, reply.post), mark(reply.writer, bytes.fromhex(reply.id))]
        self._order(entry, Kind.TAKEDOWN, b"", os.urandom(16), marks)

    def unpin(self, post: HeldPost) -> None:
        self._rule(self._circle_list.organised(post.audience, "end another's pin"), Ruling(unpin=post.id))

    def deleted(self, which: str) -> list[Deleted]:
        """What organisers have deleted and can still bring back, the latest first."""
        entry = self._circle_list.organised(which, "see what was deleted")
        return list({each.id: each for _, each in self._deleted(entry)}.values())[::-1]

    def undelete(self, which: str, prefix: str) -> str:
        """Bring back a post or a reply that any organiser deleted."""
        entry, prefix = (
            self._circle_list.organised(which, "bring back what was deleted"),
            clean_prefix(prefix),
        )
        found = [(order, each.id) for order, each in self._deleted(entry) if each.id.startswith(prefix)]
        if not found:
            raise UserError(
                f"Nothing that can be brought back has an id that starts with '{prefix}'. "
                f"Check the list of what was deleted in {entry.name}."
            )
        id = only_match(prefix, list({id for _, id in found}), "deleted post or reply")
        with self._context.db.transaction():
            for order, _ in found:
                self._order(entry, Kind.RESTORE, b"", order.ticket, [])
        return id

    async def _cut_limits(self) -> None:
        """For each limit on posting, write its *cut*: every member's last records from before the limit.

        Without one, a member could get past the limit by backdating a post. We wait until the limit has gone
        out in a sync, or the cut would hide every post that we had not yet fetched.
        """
        for entry in filter(self._lacks_cut, self._circle_list.all("member")):
            history, space = self._history, entry.space
            if not (await history.catch_up(space) and self._lacks_cut(entry)):
                continue
            if any(history.is_waiting(each.record) for each in history.orders.standing(space, Kind.RULING)):
                continue
            # Take one id from each person in turn, so that someone with thousands crowds out nobody else.
            ends = zip_longest(
                *(history.orders.last_records(space, each) for each in history.roster(space).known)
            )
            if cut := b"".join(islice(filter(None, chain.from_iterable(ends)), MAX_CUT)):
                self._rule(entry, Ruling(since=self._circle_list.rules(entry).since, cut=cut))

    def _lacks_cut(self, entry: Entry) -> bool:
        rules = self._circle_list.rules(entry)
        return rules.posters is not None and not rules.cut and self._circle_list.organises(entry.id)

    def _rule(self, entry: Entry, ruling: Ruling) -> None:
        ruling.turn = self._circle_list.rules(entry).turn + 1
        self._order(entry, Kind.RULING, ruling.SerializeToString(), b"", [])

    def _order(self, entry: Entry, kind: Kind, body: bytes, ticket: bytes, marks: list[bytes]) -> None:
        if not self._history.orders.has_room(entry.space):
            raise UserError(
                f"Nothing was changed: you have given {MAX_ORDERS:,} orders in {entry.name}. "
                "Ask another organiser."
            )
        self._history.write(entry.space, kind, body, topic=ticket, marks=marks)

    def _deleted(self, entry: Entry) -> Iterator[tuple[Order, Deleted]]:
        label, orders = self._people.label, self._history.orders
        for order in orders.standing(entry.space, Kind.TAKEDOWN):
            kind = Kind.POST if order.mark == order.thread else Kind.REPLY
            for each in orders.covered(entry.space, order, kind):
                with suppress(Violation):
                    data = each.body if kind is Kind.POST else parse(Reply, each.body).remark
                    text = (read_post(data) if kind is Kind.POST else read_remark(data)).text
                    yield order, Deleted(
                        content_id(data), "post" if kind is Kind.POST else "reply",
                        each.writer, label(each.writer), order.writer, label(order.writer),
                        text, order.since + TAKEDOWN_SECONDS,
                    )  # fmt: skip
