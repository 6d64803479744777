"""One round of one space's sync: with whom, and whether that is enough to seal what waits."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Protocol

import trio

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.history.audience import Audience
from overlay.history.exchange import Tools
from overlay.history.holders import Addresses, Holders
from overlay.history.meetings import Meetings, Outcomes
from overlay.history.store import Held
from overlay.history.writing import Writing
from overlay.store.selfhood import former_identity
from overlay.wire import limits
from overlay.wire.errors import Unreachable, Violation
from overlay.wire.kinds import Kind, Sort
from overlay.wire.spaces import space_of

_SAMPLE = 6  # members who are asked for news in a routine sync of a circle that has no server
_WITNESSES = 2  # members whose word a restored organiser needs, if no server has the circle


class Schedule(Protocol):
    def poke(self, held: Held) -> trio.Event: ...

    async def running(self, spaces: Iterable[Held]) -> None: ...


class Rounds:
    def __init__(
        self,
        context: Context,
        tools: Tools,
        holders: Holders,
        writing: Writing,
        audience: Audience,
        meetings: Meetings,
        schedule: Schedule,
        ready: Callable[[Held, bool], None],
    ) -> None:
        """`ready` is called when a space has caught up, with whether we hold all that a holder does."""
        self._context, self._me, self._tools, self._store = context, context.me, tools, tools.store
        self._holders, self._writing, self._audience = holders, writing, audience
        self._meetings, self._schedule, self._ready = meetings, schedule, ready
        self._own = tools.store.open(space_of(Sort.OWN, self._me))
        self._spread: dict[Held, bytes] = {}  # our root when we last synced a space with all its peers
        self._looked_up: dict[str, float] = {}
        self._crowded: set[Held] = set()  # the spaces of which the user has been told that they lack room
        self.answered: set[Held] = set()  # those whose last round reached a holder
        self._own_heard = False  # whether a holder answered our own space's last round, even with a refusal
        self.own_tried = False  # whether we have looked for news of our own blocks and friends since starting

    async def run(self, held: Held, look: bool) -> bool:
        """Fetch, seal, and give. Says whether nothing is left waiting."""
        # A block that was set before a restore, or on a copy of this home, decides what we may seal.
        after_own = held is not self._own and (self._writing.has_drafts(held) or held.stale)
        if after_own and self.own_tried and held.space.sort is Sort.CIRCLE:
            self._schedule.poke(self._own)
        await self.look_up_owner(held)
        servers = self._holders.servers(held)
        look = look or held.stale or self._writing.has_drafts(held)
        by_thread = held.space.sort is Sort.PUBLIC and not self._tools.needs_whole(held)
        outcomes = await self._meetings.meet_all(held, servers, servers, look)
        if not any(outcome and outcome.stocked for outcome in outcomes.values()) and self._needs_peers(
            held, outcomes
        ):
            siblings = {each: via for each, via in self._holders.siblings().items() if each not in outcomes}
            outcomes |= await self._meetings.meet_all(
                held, self._peers(held, outcomes) | siblings, servers, look
            )
            # A device of ours that does not answer may be lost for good, so it must not hold us up. Only one
            # that was just linked waits for the others, since it has nothing until they answer.
            for sibling in siblings if not held.stale or former_identity(self._store.db) else ():
                if outcomes[sibling] is None:
                    del outcomes[sibling]
        if callers := {peer: "" for peer in self._holders.callers(held) if peer not in outcomes}:
            # Anyone can come for a stale circle, so their word counts only if the roster then has them.
            met = await self._meetings.meet_all(held, callers, servers, look)
            outcomes |= {peer: met[peer] for peer in met if peer in self._store.roster(held).members}
        if self._holders.servers(held).keys() - outcomes.keys():  # we have just learnt of them
            self._schedule.poke(held)
        if after_own:
            await self._schedule.running([self._own])
        if by_thread and self._tools.needs_whole(held):  # this round has brought news of a revoked device
            self._meetings.unsettle(held)
            return await self.run(held, look=True)
        caught_up = self._is_caught_up(held, outcomes)
        if caught_up and look:
            before, leaving = held.root, self._being_removed(held)
            admitted = any(outcome and outcome.admitted for outcome in outcomes.values())
            self._ready(held, admitted or not outcomes or self._holders.hosts(held))
            if held.root != before:
                reached = {peer: "" for peer, outcome in outcomes.items() if outcome and outcome.admitted}
                outcomes |= await self._meetings.meet_all(held, reached, servers, look=False)
                # With no server to tell them, they would go on writing for nobody until they next asked.
                for person in () if reached.keys() & servers.keys() else leaving:
                    self._context.spawn(self._meetings.meet, held, person)
        self.own_tried |= held is self._own
        answers = [outcome for outcome in outcomes.values() if outcome and outcome.admitted]
        if held is self._own:
            # A server that has lost everything refuses us until we collect our mail there, which a restored
            # peer does only once it has caught up.
            self._own_heard = bool(answers) or any(outcomes.get(server) for server in servers)
        (self.answered.add if answers else self.answered.discard)(held)
        if answers and all(outcome.full for outcome in answers) and held not in self._crowded:
            self._crowded.add(held)
            self._context.emit(Happened.NO_ROOM, held.space.owner, held.space.nonce.hex())
        return caught_up and (bool(answers) or not outcomes or not self.is_unsent(held))

    def is_cut_off(self) -> bool:
        """Whether we have other devices, but no server answers for our own space.

        One of those devices may have blocked someone or revoked another, so we must seal nothing meanwhile.
        """
        shared = self._tools.delivery.rosters.siblings() and self._holders.servers(self._own)
        return bool(shared) and not self._own_heard and not self._holders.hosts(self._own)

    def _being_removed(self, held: Held) -> list[str]:
        """The members whom a draft of ours removes from a circle."""
        ended = self._store.roster(held).ended_by if held.space.sort is Sort.CIRCLE else {}
        return [person for person, change in ended.items() if change.draft and person != self._me]

    def _needs_peers(self, held: Held, outcomes: Outcomes) -> bool:
        """Whether to turn to members or friends, given that no server held anything.

        A server that admitted us is enough, unless it may have lost records that we must see before we write.
        """
        if self._holders.hosts(held) and not held.stale:
            return held.space.sort is Sort.OWN or self._spread.get(held) is None
        if self._me in self._store.roster(held).ended_by and any(outcomes.values()):
            return False  # we are out, and the members would refuse us just as their server did
        answered = any(outcome and outcome.admitted for outcome in outcomes.values())
        return not answered or held.stale or held.space.sort is Sort.CIRCLE

    def _peers(self, held: Held, tried: Outcomes) -> Addresses:
        """All the peers if we have something to give or to wait for, and otherwise a sample."""
        peers = {peer: via for peer, via in self._holders.peers(held).items() if peer not in tried}
        ours = held.space.belongs_to(self._me)
        news = self._spread.get(held) != held.root if ours else held not in self._spread
        self._spread[held] = held.root
        if news or held.stale or self._writing.has_drafts(held) or self.is_unsent(held):
            return peers
        if ours:  # our readers come to us
            return {}
        rest = list(islice(peers, 1, None))
        return {
            peer: peers[peer] for peer in [*islice(peers, 1), *random.sample(rest, min(len(rest), _SAMPLE))]
        }

    def _is_caught_up(self, held: Held, outcomes: Outcomes) -> bool:
        """Whether this round would have brought any removal or block, so that it is safe to seal drafts."""
        if held is not self._own and self._own.stale:
            return False
        if held is not self._own and self.is_cut_off():
            return False
        if held.stale and held.space.sort is Sort.CIRCLE:
            return self._is_restored(held, outcomes)
        answers = [outcome for outcome in outcomes.values() if outcome]
        if any(outcome.stocked for outcome in answers):
            return True
        if held.stale and held.space.sort in (Sort.FRIENDS, Sort.PUBLIC):
            return bool(answers) or not outcomes
        if held.stale:  # we go on only if every holder that could have news has said that it has nothing
            return len(answers) == len(outcomes)
        if held.space.sort is not Sort.CIRCLE or self._holders.hosts(held):
            return True  # no removal can have been made without us
        if any(outcome.admitted for outcome in answers):
            return True
        # With no holder in reach there is nobody to write for, but a founder must be able to admit the first.
        roster = self._store.roster(held)
        admitting = len(roster.members) == 1 or any(
            each.draft and each.kind == Kind.ADD for each in roster.valid
        )
        return admitting and list(roster.organisers) in ([self._me], []) and held.space.owner == self._me

    def _is_restored(self, held: Held, outcomes: Outcomes) -> bool:
        """Whether a circle from a backup now has the present roster."""
        roster = self._store.roster(held)
        if self._me in roster.ended_by and any(each and each.dismissed for each in outcomes.values()):
            return True  # signed records show that we are out, so no other holder would give us more
        stocked = {peer for peer, outcome in outcomes.items() if outcome and outcome.stocked}
        if not stocked:  # a backup that names no holder may be older than every member
            return bool(outcomes) and all(outcomes.values())
        if self._me not in roster.organisers or stocked & {
            *self._meetings.servers,
            *self._holders.siblings(),
        }:
            return True
        # One member may be someone whom we removed while they were away, and who knows no better.
        others = {person for person in roster.members if person != self._me}
        return len(stocked & others) >= min(_WITNESSES, len(others))

    async def look_up_owner(self, held: Held) -> None:
        """Look up the card that names the owner's servers, if we have none or it may be out of date.

        A friend's new card comes in their space. A stranger may move without telling us, so we check daily.
        """
        owner, directory = held.space.owner, self._tools.delivery.directory
        if held.space.sort is Sort.CIRCLE or owner == self._me:
            return
        now = self._context.clock()
        due = not self._audience.is_friend(owner) and abs(now - self._looked_up.get(owner, 0)) > limits.DAY
        if due or directory.card(owner) is None:
            self._looked_up[owner] = now
            with suppress(Unreachable, Violation):
                await self._tools.delivery.live.look_up(owner)
                directory.keep(owner)

    def is_unsent(self, held: Held) -> bool:
        return bool(self._store.db.value("SELECT 1 FROM unsent WHERE space = ?", held.n))
