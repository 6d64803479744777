"""A member's report to a circle's organisers, and its way to each of an organiser's devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost
from overlay.social.circles.circle_list import CircleList
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.prefixes import clean_prefix, only_match
from overlay.social.threads import HeldReply, Threads
from overlay.wire import limits
from overlay.wire.errors import Code, Refused, Violation
from overlay.wire.records import check_id, check_size, check_text
from overlay.wire.schema.order_pb2 import Report
from recsys.errors import UserError

_SYNC_SECONDS = 5
# The reports that are saved from one member, so that nobody can fill our own space.
_SLOTS = 32


@dataclass(frozen=True, slots=True)
class Reported:
    id: str
    organisers: list[str]  # the names of those to whom it goes


class Reports:
    """A report reaches one of an organiser's devices.

    That device saves it in the organiser's own space, where the others find it, until the post or reply that
    it names has gone.
    """

    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        people: People,
        archive: Archive,
        threads: Threads,
        circle_list: CircleList,
        notifications: Notifications,
    ) -> None:
        self._context, self._me, self._delivery, self._history = context, context.me, delivery, history
        self._people, self._archive, self._threads = people, archive, threads
        self._preferences, self._circle_list, self._notifications = preferences, circle_list, notifications
        delivery.handle(Report, self._receive)
        delivery.outbox.on_settled(Report, self._settled)
        preferences.follow("report", lambda slot, kept, local: self._show(kept))
        archive.arrived.listen(self._came)  # a device may get a report before its post
        threads.added.listen(self._came)
        archive.gone.listen(lambda post: self._gone([post]))
        threads.removed.listen(self._gone)

    def send(self, prefix: str, reason: str = "", reply: str | None = None) -> Reported:
        """Ask a circle's organisers to look at a post, or at a reply under it. Only they learn who asked."""
        check_text("reason", reason)
        check_size("reason", reason, limits.MAX_REMARK)
        post = self._archive.find(prefix)
        if not post.post.circle:
            raise UserError("That post is in no circle, so it has no organisers. You can block its author.")
        entry, subject = self._circle_list.writable(post.audience), ""
        if reply is not None:
            found = [each.id for each in self._threads.starting(clean_prefix(reply)) if each.is_under(post)]
            subject = only_match(reply, found, "reply under that post")
        organisers = list(filter(self._people.is_friend, self._history.roster(entry.space).organisers))
        if not organisers:
            raise UserError(f"{entry.name} has no other organiser whom you can write to, so nobody was told.")
        report = Report(circle=entry.id, post=post.id, reply=subject, reason=reason)
        self._delivery.send(organisers, report, subject or post.id)
        return Reported(subject or post.id, list(map(self._people.label, organisers)))

    async def _receive(self, peer: str, report: Report) -> None:
        for id in (report.circle, report.post, report.reply or report.post):
            check_id(id)
        check_size("reason", report.reason, limits.MAX_REMARK)
        entry = self._circle_list.get(report.circle)
        if entry and entry.id in self._people.audiences(peer):
            with trio.move_on_after(_SYNC_SECONDS):  # the report may have overtaken its post
                await self._history.sync(entry.space)
        roster = self._history.roster(entry.space) if entry else None
        if not (roster and peer in roster.members and self._me in roster.organisers):
            raise Violation(Code.FORBIDDEN, "a report goes from a circle's member to its organiser")
        kept = {
            "by": peer, "circle": report.circle, "post": report.post, "reply": report.reply,
            "reason": report.reason, "at": self._context.clock(),
        }  # fmt: skip
        if self._holds_subject(kept):
            self._preferences.set(f"report/{self._slot(kept)}", kept)

    def _slot(self, new: dict[str, Any]) -> str:
        """Where to save a report: over one on the same subject, else in a free slot, else over the oldest.

        The search starts where the subject's id says, so two devices seldom take one slot at once.
        """
        taken, first = self._kept(), int(_subject(new), 16)
        slots = [f"{new['by']} {(first + step) % _SLOTS}" for step in range(_SLOTS)]
        same = [slot for slot in slots if slot in taken and _subject(taken[slot]) == _subject(new)]
        return min(same or slots, key=lambda slot: taken[slot]["at"] if slot in taken else 0)

    def _kept(self) -> dict[str, Any]:
        return {slot: kept for slot, kept in self._preferences.under("report").items() if kept}

    def _holds_subject(self, kept: dict[str, Any]) -> bool:
        post = self._archive.get(kept["post"])
        if post is None or post.audience != kept["circle"]:
            return False
        return not kept["reply"] or any(each.is_under(post) for each in self._threads.starting(kept["reply"]))

    def _show(self, kept: dict[str, Any] | None) -> None:
        if not (kept and self._holds_subject(kept)) or self._people.is_blocked(kept["by"]):
            return
        by, post, reply, reason = (kept[name] for name in ("by", "post", "reply", "reason"))
        if not self._notifications.holds("report", by, post, reply, reason):
            self._notifications.withdraw_about("report", post, reply, by)
            self._notifications.add("report", by, post, reason, subject=reply, happened=kept["at"])

    def _about(self, subjects: Sequence[HeldPost | HeldReply]) -> dict[str, Any]:
        ids = {each.id for each in subjects}
        return {slot: kept for slot, kept in self._kept().items() if ids & {kept["post"], kept["reply"]}}

    def _came(self, subjects: Sequence[HeldPost | HeldReply]) -> None:
        for kept in self._about(subjects).values():
            self._show(kept)

    def _gone(self, subjects: Sequence[HeldPost | HeldReply]) -> None:
        for slot in self._about(subjects):
            self._preferences.set(f"report/{slot}", None)

    def _settled(self, organiser: str, report: Report, refusal: Refused | None) -> None:
        if refusal:
            text = "Your report was not taken. They may no longer organise that circle."
            self._notifications.add("refused", organiser, report.post, text)


def _subject(kept: dict[str, Any]) -> str:
    return str(kept["reply"] or kept["post"])
