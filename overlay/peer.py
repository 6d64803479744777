"""A running peer: all its services, wired together. This is the Python API."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.delivery.streams import AppTransport, PersonStream
from overlay.devices.service import OwnDevices
from overlay.discover.service import Discover
from overlay.history.service import History
from overlay.pools.service import Pools
from overlay.push.alerts import Alerts
from overlay.push.service import Push
from overlay.push.wishes import Wishes
from overlay.social.acquaintances import Acquaintances
from overlay.social.archive import Archive
from overlay.social.attachments import Attachments
from overlay.social.attention import Attention
from overlay.social.circles.circle_list import CircleList
from overlay.social.circles.joining import Joining
from overlay.social.circles.membership import Membership
from overlay.social.circles.moderation import Moderation
from overlay.social.circles.organising import Organising
from overlay.social.circles.reports import Reports
from overlay.social.circles.rulings import Rulings
from overlay.social.circles.service import Circles
from overlay.social.friends import Friends
from overlay.social.invites import Invites
from overlay.social.mentions import Mentions
from overlay.social.messages.conversations import Conversations
from overlay.social.messages.deliveries import Deliveries
from overlay.social.messages.log import Log
from overlay.social.messages.service import Messages
from overlay.social.muted_words import MutedWords
from overlay.social.notes.service import Notes
from overlay.social.notices import Notices
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.pictures import Pictures
from overlay.social.polls import Polls
from overlay.social.post_files import PostFiles
from overlay.social.post_records import PostRecords
from overlay.social.posts import Posts
from overlay.social.preferences import Preferences
from overlay.social.prefetch import Prefetch
from overlay.social.profile import OwnProfile
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions
from overlay.social.read_marks import ReadMarks
from overlay.social.recovery import Recovery
from overlay.social.replies import Replies
from overlay.social.shares import Shares
from overlay.social.taking_back import TakingBack
from overlay.social.tallies import Noise, Tallies
from overlay.social.threads import Threads
from overlay.social.words import Words
from overlay.timeline.answers import Answers
from overlay.timeline.asking import Asking
from overlay.timeline.board import Boards
from overlay.timeline.candidates import CandidateSets
from overlay.timeline.feed import Timeline
from overlay.timeline.items import Items
from overlay.timeline.less import Less
from overlay.timeline.reading import Reading
from overlay.upgrade.parts import Services
from overlay.upgrade.service import Upgrade
from overlay.wire.records import check_text
from overlay.wire.transport import Stream, Transport
from recsys import p2pcf
from recsys.errors import UserError

_PARTING_SECONDS = 3


class Peer:
    """One running peer. Each attribute is a service; `docs/python.md` lists their calls."""

    def __init__(
        self,
        home: Path,
        context: Context,
        transport: Transport,
        server: bool,
        ranker: p2pcf.Ranker,
        kinds: Mapping[str, float],
        noise: Noise,
        rng: np.random.Generator,
        cover: bool = True,
    ) -> None:
        self.home, self.context, self.server = home, context, server
        self.peer_id, self.events = context.me, context.events
        known = Acquaintances(context)
        self.delivery = delivery = Delivery(context, transport, server, known.is_blocked)
        self.transport = cast(Transport, AppTransport(transport, delivery.directory))
        self.history = history = History(context, delivery, known)

        self.preferences = preferences = Preferences(context, history)
        self.people = people = People(context, delivery, known, preferences)
        self.profile = profile = OwnProfile(context, delivery, history, people, preferences)
        words, rulings, marks = (
            Words(context),
            Rulings(context, history),
            ReadMarks(context, history, preferences),
        )
        self.archive = archive = Archive(context, history, preferences, words, rulings)
        PostRecords(context, history, archive, rulings)
        self.muted_words = muted_words = MutedWords(context, preferences)
        attention = Attention(context, preferences, people, archive, muted_words, marks)
        self.notifications = notifications = Notifications(context, people, archive, attention, marks)
        self.threads = threads = Threads(context, history, words)
        self.tallies = tallies = Tallies(context, history, preferences, people, archive, noise, kinds)

        self.invites = invites = Invites(context, delivery, people)
        circle_list = CircleList(context.me, history, preferences, people, rulings)
        mentions = Mentions(context.me, people)
        Membership(context, history, preferences, people, profile, tallies, notifications, circle_list)
        joining = Joining(context, delivery, history, people, profile, notifications, invites, circle_list)
        organising = Organising(context, delivery, history, preferences, people, invites, circle_list)
        self.circles = Circles(context, history, people, circle_list, joining, organising, attention)
        reports = Reports(
            context, delivery, history, preferences, people, archive, threads, circle_list, notifications
        )
        self.moderation = moderation = Moderation(context, history, people, archive, circle_list, reports)
        self.friends = Friends(
            context, delivery, history, preferences, people, profile, tallies, notifications, invites, joining
        )

        self.attachments = attachments = Attachments(context, history)
        self.files = PostFiles(context, history, people, archive, circle_list, attachments, notifications)
        self.polls = Polls(context, history, people, archive, circle_list, notifications)
        self.posts = Posts(
            context, history, preferences, profile, archive, circle_list, tallies, attachments, moderation
        )
        self.pictures = pictures = Pictures(context.me, history, archive)
        self.ratings = ratings = Ratings(
            context, delivery, people, archive, threads, tallies, notifications, kinds
        )
        shares = Shares(context, delivery, history, people, profile, archive)
        self.reactions = reactions = Reactions(
            context, delivery, people, profile, archive, threads, shares, notifications, kinds
        )
        self.replies = Replies(
            context, history, preferences, people, archive, threads, circle_list, reactions, moderation
        )
        self.taking_back = TakingBack(context, people, archive, threads, self.replies, reactions)
        Notices(
            context,
            history,
            people,
            archive,
            threads,
            circle_list,
            rulings,
            attention,
            mentions,
            muted_words,
            notifications,
        )
        conversations = Conversations(context, delivery, history, preferences, people, circle_list)
        log = Log(context, history, conversations)
        self.messages = Messages(
            context, history, people, archive, pictures, attachments, notifications, marks,
            conversations, log, Deliveries(context, delivery, history, people, conversations, log),
        )  # fmt: skip
        self.notes = notes = Notes(
            context, delivery, history, people, archive, reactions, ratings, notifications, cover
        )
        prefetch = Prefetch(context, history, people, archive, pictures, notes)
        notes.visited.listen(lambda visitor: tallies.visit(visitor.peer, visitor.at))
        Recovery(context, delivery, history, people, reactions, notes)
        self.devices = OwnDevices(
            home,
            context,
            delivery,
            history,
            preferences,
            people,
            invites,
            self.friends,
            self.circles,
            circle_list,
            notifications,
        )
        self.upgrade = Upgrade(
            Services(
                context,
                delivery,
                history,
                preferences,
                people,
                profile,
                circle_list,
                archive,
                threads,
                shares,
            )
        )

        self.answers = Answers(
            context, delivery, history, people, archive, ratings, tallies, ranker, rng, cover
        )
        self.items = items = Items(
            context,
            history,
            people,
            threads,
            shares,
            ratings,
            reactions,
            self.files,
            self.polls,
            mentions,
            attention,
        )
        self.candidate_sets = candidate_sets = CandidateSets(
            context, history, people, archive, threads, shares, reactions, 0.5 * ranker.sees_private
        )
        self._boards = boards = Boards(context, people, archive, candidate_sets, reactions)
        self.asking = asking = Asking(
            context,
            delivery,
            history,
            preferences,
            people,
            archive,
            candidate_sets,
            boards,
            notes,
            ranker.sees_private,
        )
        less = Less(context, preferences, people)
        self.timeline = Timeline(
            context,
            people,
            archive,
            shares,
            circle_list,
            candidate_sets,
            reactions,
            boards,
            asking,
            items,
            less,
            ranker,
        )
        self.reading = Reading(
            context, history, people, archive, threads, words, circle_list, prefetch, items, asking, mentions
        )

        alerts = Alerts(context, delivery, history, people, mentions, archive, threads, conversations, log)
        self.push = Push(
            context, delivery, history, profile, Wishes(history, people, circle_list, attention), alerts
        )
        self.discover = Discover(context, delivery, history, people, archive, reactions, items)
        self.pools = Pools(context, delivery, history, preferences, circle_list, notifications)

    @property
    def addrs(self) -> list[str]:
        """Where this peer can be dialled. A server's can be given to others as `bootstrap`."""
        return [f"{address}/p2p/{self.context.device}" for address in self.transport.addrs]

    async def open_stream(self, peer: str, protocol: str) -> Stream:
        """A stream for an app's own protocol, which the other end gave to `transport.serve`."""
        check_text("protocol", protocol)
        if protocol.startswith("/p2pcf/"):
            raise UserError("The /p2pcf/ protocols go only through the gate. Give yours another name.")
        person = self.people.find(peer)
        return cast(Stream, PersonStream(await self.delivery.live.open_stream(person, protocol), person))

    def wake(self) -> None:
        """Join, sync, collect and send now, and not at the next retry. It is called after a suspend."""
        with self.context.contained("waking"):
            self.delivery.servers.rejoin()
            self.context.emit(Happened.SERVERS)
            self.history.wake()

    async def finish_sending(self) -> None:
        """Wait a few seconds at most for what is on its way, such as a removal that was made a moment ago."""
        with self.context.contained("parting"):
            self.notes.finish()
        with trio.move_on_after(_PARTING_SECONDS):
            while (
                (self.history.busy and self.history.waiting())
                or self.delivery.outbox.sending
                or self.notes.busy
                or self.push.alerts.busy
            ):
                await trio.sleep(0.02)

    async def _start(self, bootstrap: Sequence[str], asleep: bool) -> None:
        self.devices.prepare()
        await self.delivery.start(bootstrap)
        await self.history.start(asleep)
        self.upgrade.start()
        self.devices.settle()
        self.profile.announce()
        await self.delivery.start_mail()
        self.notes.start()
        self.push.start()
        await self._boards.prepare()
        self.discover.start()
        self.pools.start()

    def save_counts(self) -> None:
        """Write what is otherwise kept in memory until the peer stops. For a peer that may be killed."""
        self.delivery.gate.record.save()
        self.delivery.directory.save()
        self._boards.save()

    def _close(self) -> None:
        self.delivery.close()
        self.notes.close()
        with self.context.contained("closing"):
            self._boards.save()
