"""Delivery, assembled. A service has two ways out, `request` and `send`, and one way in, `handle`."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import trio

from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.events import Happened
from overlay.delivery.gate import Gate
from overlay.delivery.listener import Listener
from overlay.delivery.live import Live
from overlay.delivery.mail import MailClient
from overlay.delivery.mailbox import Mailbox
from overlay.delivery.outbox import Outbox
from overlay.delivery.outdated import turn_away_outdated
from overlay.delivery.replies import Replies
from overlay.delivery.rosters import Rosters
from overlay.delivery.servers import Servers
from overlay.delivery.site import Site
from overlay.delivery.stranded import Stranded
from overlay.wire.cards import Card, is_brief, open_card, person_of
from overlay.wire.errors import Unreachable
from overlay.wire.invites import pointed_at
from overlay.wire.schema.core_pb2 import Invite
from overlay.wire.transport import Transport
from recsys.errors import UserError

_FIRST_MAIL_SECONDS = 10


class Delivery:
    def __init__(
        self, context: Context, transport: Transport, server: bool, is_blocked: Callable[[str], bool]
    ) -> None:
        self._context, self._transport, self._server = context, transport, server
        self.rosters = rosters = Rosters(context)
        self.gate = Gate(context, rosters, is_blocked)
        self.directory = Directory(context, rosters)
        self.live = Live(context, transport, self.gate, self.directory, rosters)
        self.outbox = Outbox(context, self.gate, self.directory, self.live)
        self.servers = Servers(context, transport, self.directory)
        self.mail = MailClient(context, self.gate, self.directory, self.live, self.outbox, self.servers)
        self.mailbox = Mailbox(context, self.gate, rosters) if server else None
        self.site = Site(context, self.gate, self.directory, self.live, self.servers, self._describe)
        self._stranded = Stranded(context, self.gate, self.live, self.servers)
        replies = Replies(context, self.gate, self.directory, rosters, self._heard_from)
        self._listener = Listener(context, transport, self.gate, self.directory, replies)
        turn_away_outdated(transport, self.directory)

        self._resumed = trio.Event()

        self.request, self.send = self.live.request, self.outbox.send
        self.handle, self.resolve = self.gate.handle, self.gate.resolve
        self.handle_device = self.gate.handle_device
        context.events.on(lambda event: self._describe(), Happened.MAILBOXES, Happened.ROSTER)
        context.events.on(lambda event: self.outbox.retry(), Happened.SERVERS)

    async def start(self, bootstrap: Sequence[str]) -> None:
        """Join, and publish our card. A peer that has joined before also starts offline."""
        self._describe()
        context, servers = self._context, self.servers
        newcomer = not servers.known()
        if bootstrap:
            servers.allow(bootstrap)
            self.site.trust(bootstrap)
        try:
            if bootstrap or not newcomer:
                await servers.join(bootstrap)
        except Unreachable:
            if newcomer:
                raise
            context.log.warning("no server answers; trying again in the background")
            servers.rejoin()
        if not (self.mail.mailboxes or self.restored):  # so that our first card names our mailboxes
            with trio.move_on_after(_FIRST_MAIL_SECONDS), context.contained("collecting"):
                await self.mail.collect()
        with trio.move_on_after(_FIRST_MAIL_SECONDS), context.contained("looking for the site"):
            await self.site.review()  # so that our first invite is a link
        if servers.live or self._server:
            with context.contained("publishing"):
                self._describe()
                if not newcomer:
                    await servers.outrank_old_card()
                await servers.publish()
        servers.start()
        context.spawn(self.site.follow)
        context.spawn(self._follow_addresses)

    async def start_mail(self) -> None:
        """Start to collect and send mail.

        Call it after the first sync, since a letter may concern a friend or a post that only the sync brings.
        """
        collected = trio.Event()
        self._context.spawn(self._collect_first, collected)
        with trio.move_on_after(0 if self.restored else _FIRST_MAIL_SECONDS):
            await collected.wait()

    @property
    def restored(self) -> bool:
        """True from a restore until `resume`.

        Meanwhile no mail is read or sent, and no friend is answered.
        """
        return self.gate.restored

    def resume(self) -> None:
        self._context.db.set_setting("restored", None)
        self.gate.restored = False
        self._resumed.set()

    async def complete(self, invite: Invite, card: Card) -> None:
        """Replace an invite's brief card with the whole one, fetched from its device or the DHT.

        A brief card leaves out the roster of devices, so it does not prove for whom its device acts.
        """
        if not is_brief(card):
            return
        self.servers.allow(pointed_at([*card.addrs, *card.mailboxes, *invite.servers]))
        with suppress(Unreachable):
            await self.servers.join(invite.servers)
        whole = await self.live.find_card(card.peer_id, card.addrs)
        if not whole or person_of(open_card(whole)) != card.person:
            raise UserError(
                "Neither its sender nor their server can be reached to check that. Try it again later."
            )
        invite.card = whole

    async def open_mailbox(self, news: bool = False) -> None:
        """Get a mailbox from servers that we have just learnt of, so that a reply can wait for us.

        A peer that has one does this only with `news`, which says that its server may have moved or been
        replaced.
        """
        if (self.mail.mailboxes and not news) or self.restored or not self.servers.known():
            return
        with trio.move_on_after(_FIRST_MAIL_SECONDS), suppress(Unreachable):
            await self.servers.check_in()
            await self.mail.collect()
            await self.servers.publish()

    def close(self) -> None:
        self._listener.close()
        with self._context.contained("closing"):
            self.gate.record.save()
            self.directory.save()

    def _heard_from(self, peer: str) -> None:
        self.outbox.heard_from(peer)
        self._stranded.heard_from(peer)

    def _describe(self) -> None:
        self.directory.describe(self._transport.addrs, self.mail.mailboxes, self._server, self.site.url)

    async def _collect_first(self, collected: trio.Event) -> None:
        if self.restored:
            await self._resumed.wait()
        self.outbox.start()
        with self._context.contained("collecting"):
            await self.mail.read_unread()
            await self.mail.collect()
        collected.set()
        await self.mail.poll()

    async def _follow_addresses(self) -> None:
        while True:
            with self._context.contained("signing a card"):
                self._describe()
            await self._transport.addrs_changed()
