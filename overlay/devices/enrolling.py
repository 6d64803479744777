"""How a home becomes another device of a person: by a code from one of theirs, or by their recovery words.

Nothing is written to the home until that has succeeded.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.directory import hold_card
from overlay.delivery.outbox import unsent_mail
from overlay.delivery.rosters import saved_roster
from overlay.delivery.servers import remember_servers
from overlay.devices import words as recovery_words
from overlay.devices.keys import become, finish_change, name_device
from overlay.history.waiting import has_unsent_deeds
from overlay.social.notes.queue import Queue
from overlay.social.read_marks import mark_new_device
from overlay.store import home as homes
from overlay.store.database import Database
from overlay.store.opening import new_database
from overlay.store.selfhood import NEW_KEY, join_saved, keep_former
from overlay.wire import limits
from overlay.wire.cards import person_of, split_address
from overlay.wire.devices import Devices, Kind, read_devices
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.identity import Identity, peer_id_of
from overlay.wire.invites import pointed_at, read_invite
from overlay.wire.keyring import open_escrow, open_secrets, rekeyed
from overlay.wire.records import check_text
from overlay.wire.schema.devices_pb2 import Candidate, Link, Linked, Recall, Recalled
from overlay.wire.transport import OpenTransport
from recsys.errors import UserError


@dataclass
class Enrolment:
    identity: Identity
    devices: Devices
    name: str
    servers: list[str]
    mailboxes: list[str]
    named: list[str]  # the addresses that the user has pointed at
    card: bytes = b""  # of the device that linked this one


@dataclass
class Enrolling:
    home: Path
    name: str
    bootstrap: Sequence[str]
    transport: OpenTransport
    clock: Callable[[], float]
    mark_restored: Callable[[Database, bool], None]  # the flag says whether friends must resend reactions
    identity: Identity = field(default_factory=Identity)

    async def run(self, code: str | None, words: str | None, keep_unsent: bool = False) -> None:
        """`home` must be new, or hold a device of the same person that has been revoked or just restored."""
        if code is not None and words is not None:
            raise UserError("A device joins by a code or by the recovery words. Give one of them.")
        with homes.locked(self.home):
            before = None if homes.is_new(self.home) else self._revoked_device(keep_unsent)
            enrolment = await (
                self._recover(words or "", before) if code is None else self._link(code, before)
            )
            if before:
                with closing(Database(self.home / homes.DATABASE)) as db:
                    enrolment.identity.add_secrets(secret.data for secret in before.secrets)
                    self._save(enrolment, db)
                    finish_change(self.home, db)
            else:
                with new_database(self.home) as db:
                    mark_new_device(db, self.clock())
                    self._save(enrolment, db)
                    finish_change(self.home, db, homes.CREATING)

    def _save(self, enrolment: Enrolment, db: Database) -> None:
        recovered = not enrolment.card
        with db.transaction():
            self.mark_restored(db, recovered)
            become(enrolment.identity, enrolment.devices, db)
            keep_former(db, None)
            remember_servers(db, enrolment.servers, enrolment.named, enrolment.mailboxes)
            name_device(db, enrolment.name)
            db.set_setting("recovered", recovered)
            if enrolment.card:
                hold_card(db, enrolment.card)

    def _revoked_device(self, keep_unsent: bool) -> Identity:
        identity = homes.load_identity(self.home)
        homes.check_database(self.home)
        with closing(Database(self.home / homes.DATABASE)) as db:
            join_saved(identity, db)
            revoked = identity.peer_id not in saved_roster(db, identity.person).active
            # A backup that has never run cannot know whether its device was revoked since.
            if not (revoked or db.setting(NEW_KEY)):
                raise UserError(
                    f"{self.home} is in use by a device already. Start it as it is, or choose a new home."
                )
            # They would go out under the new key, so only the person can keep a thief's from counting.
            if revoked and not keep_unsent and _has_unsent(db):
                raise UserError(
                    "Things that were done on this revoked device never left it, and could go out as yours. "
                    "If nobody else has used it, add --keep-unsent. Otherwise choose a new home."
                )
        return identity

    def _check_person(self, person: str, before: Identity | None) -> None:
        if before and before.person != person:
            raise UserError(f"{self.home} holds another person's history. Choose a new home.")

    async def _link(self, code: str, before: Identity | None) -> Enrolment:
        check_text("code", code)
        try:
            invite, card = read_invite(code)
        except UserError:
            raise UserError(
                "That is not a whole device code. Copy all of it from your other device."
            ) from None
        if not invite.link:
            raise UserError("That is an invite, not a device code. Make a code on your other device.")
        self._check_person(person := person_of(card), before)
        named = [*self.bootstrap, *pointed_at([*card.addrs, *card.mailboxes, *invite.servers])]
        servers = [*self.bootstrap, *invite.servers]
        async with self._visitor(named) as delivery:
            await delivery.complete(invite, card)
            delivery.directory.learn(invite.card)
            with suppress(Unreachable):  # the two devices may reach each other without one
                await delivery.servers.join(servers) if servers else None
            try:
                linked = await delivery.request(
                    card.peer_id, Link(secret=invite.secret, name=self.name), Linked
                )
            except Refused as refusal:
                reason = refusal if refusal.code == Code.BAD_INVITE else "the other device would not take it"
                raise UserError(f"That code does not work: {reason}. Make a new one there.") from None
            except Unreachable:
                raise UserError(
                    "The device that made the code cannot be reached. Keep it running, and try again."
                ) from None
        devices = read_devices(person, linked.roster)
        if self.identity.peer_id not in devices.active or not linked.secrets:
            raise UserError("The other device did not admit this one. Make a new code there.")
        self.identity.join(person, linked.secrets, linked.deputy)
        mailboxes = linked.mailboxes[: limits.MAILBOXES]
        return Enrolment(
            self.identity, devices, linked.name, [*servers, *mailboxes], mailboxes, named, invite.card
        )

    async def _recover(self, typed: str, before: Identity | None) -> Enrolment:
        words = recovery_words.key_of(recovery_words.read_words(typed))
        if not self.bootstrap:
            raise UserError("Recovering needs the address of a server that you used. Give one.")
        async with self._visitor(self.bootstrap) as delivery:
            await delivery.servers.join(self.bootstrap)
            servers = delivery.servers.live
            found = await _recall(delivery, servers, words)
        if not found:
            raise UserError(
                "No server there holds anything for those words. Check the words and the server's address."
            )
        person, identity = peer_id_of(found[0][1].person), self.identity
        self._check_person(person, before)
        devices = read_devices(person, b"")
        for _, candidate, (secret, deputy) in found:
            if identity.person != person:
                identity.join(person, [secret], deputy)
            # The present roster may have no secret for the words, as after two devices revoked each other.
            for roster in candidate.rosters:
                with suppress(Violation):
                    identity.add_secrets(open_secrets(each := read_devices(person, roster), words))
                    devices = devices.merged(each)
        # The era also follows the clock, in case the servers that answered have missed an earlier recovery.
        era = max(devices.era + 1, int(self.clock()))
        devices = rekeyed(
            devices.changed(words, Kind(kind=Kind.RECOVER, era=era, device=identity.public)), identity
        )
        identity.add_secrets(open_secrets(devices, identity))
        mailboxes = [server for server, _, _ in found][: limits.MAILBOXES]
        return Enrolment(identity, devices, self.name, servers, mailboxes, list(self.bootstrap))

    @asynccontextmanager
    async def _visitor(self, named: Sequence[str]) -> AsyncIterator[Delivery]:
        """Enough of a peer to ask one thing, under the key that the new device will have."""
        with TemporaryDirectory() as folder, closing(Database(Path(folder, homes.DATABASE))) as db:
            async with self.transport(self.identity) as network, trio.open_nursery() as nursery:
                delivery = Delivery(
                    Context(self.identity, db, self.clock, nursery), network, False, lambda peer: False
                )
                delivery.servers.allow(named)
                try:
                    yield delivery
                finally:
                    delivery.close()
                    nursery.cancel_scope.cancel()


def _has_unsent(db: Database) -> bool:
    return has_unsent_deeds(db) or unsent_mail(db) > 0 or Queue(db).unsent() > 0


async def _recall(
    delivery: Delivery, servers: Sequence[str], words: Identity
) -> list[tuple[str, Candidate, tuple[bytes, bytes]]]:
    """Each server that holds the person whose words these are, what it holds, and their opened escrow."""
    found = []

    async def ask(address: str) -> None:
        server, via = split_address(address)
        with suppress(Unreachable, Refused, Violation):
            reply = await delivery.request(server, Recall(words=words.public), Recalled, via=via)
            for candidate in reply.candidates:
                if opened := open_escrow(words, peer_id_of(candidate.person), candidate.escrow):
                    found.append((address, candidate, opened))
                    return

    async with trio.open_nursery() as nursery:
        for address in servers:
            nursery.start_soon(ask, address)
    return found
