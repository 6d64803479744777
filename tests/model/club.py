"""What a club's members do. Each step acts on the real peers, and tells the reference model.

A step's arguments are names and small numbers, so that any list of steps can be played again.
"""

from collections import defaultdict
from contextlib import suppress

import trio

from recsys.errors import UserError
from tests.model.accidents import AccidentSteps
from tests.model.checks import Calm, check_secrets
from tests.model.devices import DeviceSteps
from tests.model.evidence import label_of
from tests.model.reference import NO, Writing
from tests.model.stage import CIRCLE, PEOPLE, Order, Stage, pick

_ROUNDS = (
    20,
    330,
    330,
    700,
    3700,
    330,
)  # seconds. Peers poll every five minutes, and retry mail within an hour


class Club(AccidentSteps, DeviceSteps, Stage):
    async def found(self):
        """Four are in the circle, with two organisers, and some are friends. Everyone has a backup."""
        self.reactions = defaultdict(set)  # by post and person, each a kind and a text
        self.comments, self.doubted = {}, set()  # the second holds the keys of reactions that may be lost
        self.unsettled, self.joining, self.server_lost = set(), {}, False
        for name in self.servers:
            await self.run(name)
            self.backup_of(name)
        for name in PEOPLE:
            self.words[name] = (await self.run(name)).devices.words()
        self.home("ann").peer.circles.create(CIRCLE)
        for name in ("bob", "cat", "dan"):
            await self.step("join", name, 0, 1)
        await self.step("promote", 0, "bob", 1)
        for pair in (("ann", "bob"), ("ann", "cat"), ("bob", "cat"), ("ann", "eve")):
            await self.step("befriend", *pair, 1)
        await self.calm()
        for name in PEOPLE:
            self.backup_of(name)

    async def step(self, deed, *arguments):
        """The last argument is the pause that follows: in seconds, or below 0 in turns of the scheduler."""
        *arguments, pause = arguments
        with suppress(UserError):  # what the product refuses, it has not acknowledged
            await getattr(self, deed)(*arguments)
        for _ in range(-min(round(pause), 0)):
            await trio.lowlevel.checkpoint()
        await trio.sleep(max(pause, 0))
        self.observe()

    # Writing

    async def post(self, who, audience):
        peer, text = await self.run(who), label_of(next(self.numbers))
        id = peer.posts.publish(text, public=audience == "public", circle=CIRCLE * (audience == "circle"))
        self._wrote(text, "post", who, id, audience=audience)

    async def edit(self, number):
        post, text = pick(self._all("post"), number), label_of(next(self.numbers))
        (await self.run(post.by)).posts.edit(post.id, text)
        self._wrote(text, "edit", post.by, target=post)

    async def edit_twice(self, number):
        """On two devices, neither of which can hear of the other's edit."""
        who = pick(self._all("post"), number).by
        if len(self.homes[who]) == 1:
            await self.link(who)
            await trio.sleep(5)
        was_cut = self.is_cut_off(who)
        self.cut_off(who, True)
        for _ in range(2):
            with suppress(UserError):
                await self.edit(number)
            await self.link(who)
        self.cut_off(who, was_cut)

    async def reply(self, who, number):
        peer, text = await self.run(who), label_of(next(self.numbers))
        post = pick([each for each in self._all("post") if peer.archive.get(each.id)], number)
        reply = self._wrote(text, "reply", who, peer.replies.add(post.id, text), target=post)
        bond = self.model.bonds[frozenset((who, post.by))]
        doubt = bond.ended or False in bond.allowed or (bond.begun and not self._is_plain(who, post.by))
        reply.unsure = post.audience == "friends" and who != post.by and doubt

    async def delete(self, number):
        post = pick(self._all("post"), number)
        (await self.run(post.by)).posts.delete(post.id)
        self._wrote(f"{post.by} deletes {post.id}", "deletion", post.by, target=post)

    async def unreply(self, number, by_author):
        reply = pick(self._all("reply"), number)
        who = reply.post.by if by_author else reply.by
        (await self.run(who)).replies.remove(reply.id)
        self._wrote(f"{who} deletes {reply.id}", "deletion", who, target=reply)

    async def react(self, who, number, kind):
        peer, text = await self.run(who), label_of(next(self.numbers)) * (kind == "comment")
        post = pick(
            [each for each in self._all("post") if each.by != who and peer.archive.get(each.id)], number
        )
        peer.reactions.add(post.id, kind, text)
        self.reactions[post, who].add((kind, text))
        self.comments |= {text: (who, post.by)} if text else {}
        if self.model.bonds[frozenset((who, post.by))].ended or self.unsettled & {who, post.by, CIRCLE}:
            self.doubted.add((post, who))

    async def unreact(self, number, kind):
        post, who = pick(self.reactions, number)
        (await self.run(who)).reactions.remove(post.id, kind)
        self.reactions[post, who] = {
            each for each in self.reactions[post, who] if kind not in (None, each[0])
        }
        if self.model.bonds[frozenset((who, post.by))].ended or self.unsettled & {who, post.by, CIRCLE}:
            self.doubted.add((post, who))

    async def read(self, who):
        await (await self.run(who)).timeline.fetch()

    # People

    async def befriend(self, who, whom, by_invite=True):
        inviter, peer = await self.run(who), await self.run(whom)
        model, plain, was = self.model, self._is_plain(who, whom), peer.people.is_personal(self.ids[who])
        if who == whom or peer.people.is_blocked(self.ids[who]):
            return
        for one, other in ((who, whom), (whom, who)):
            model.choose(self.home(one).choices, one, "befriends", other, True)
        try:
            if by_invite:
                person = await peer.friends.accept(inviter.friends.invite())
            else:
                await inviter.friends.add(self.ids[whom])
                person = await peer.friends.add(self.ids[who])
        except UserError:
            model.befriend(who, whom, finished=False, plain=False)
        else:
            model.befriend(who, whom, finished=person.personal and not was, plain=plain)

    async def add(self, who, whom):
        """Each adds the other's peer id."""
        await self.befriend(who, whom, by_invite=False)

    async def unfriend(self, who, number):
        peer = await self.run(who)
        whom = pick([each for each in PEOPLE if peer.people.is_personal(self.ids[each])], number)
        peer.friends.unfriend(self.ids[whom])
        self._parted(who, whom)

    async def block(self, who, whom):
        (await self.run(who)).friends.block(self.ids[whom])
        self.model.choose(self.home(who).choices, who, "blocks", whom, True)
        self._parted(who, whom)

    async def unblock(self, number):
        pairs = [
            (who, whom) for who in PEOPLE for whom in PEOPLE if self.model.chosen(who, "blocks", whom) != NO
        ]
        who, whom = pick(pairs, number)
        (await self.run(who)).friends.unblock(self.ids[whom])
        self.model.choose(self.home(who).choices, who, "blocks", whom, False)

    # The circle

    async def join(self, who, number):
        inviter = self._organiser(number)
        invite = (await self.run(inviter)).circles.invite(CIRCLE)
        unblocked = (
            self.model.chosen(who, "blocks", inviter) == self.model.chosen(inviter, "blocks", who) == NO
        )
        await (await self.run(who)).friends.accept(invite)
        if unblocked and not self.unsettled:
            self.joining[who] = inviter

    async def leave(self, who):
        peer = await self.run(who)
        if peer.circles.get(CIRCLE).members == 1:  # the last to leave would close it, and end the story
            return
        member = peer.circles.get(CIRCLE).state == "member"
        peer.circles.leave(CIRCLE)
        self._ordered(who, "remove", who).excused = not member

    async def remove(self, number, whom):
        (await self.run(who := self._organiser(number))).circles.remove(CIRCLE, self.ids[whom])
        self._ordered(who, "remove", whom)

    async def promote(self, number, whom):
        peer = await self.run(who := self._organiser(number))
        if self.ids[whom] not in peer.circles.get(CIRCLE).organisers:
            peer.circles.promote(CIRCLE, self.ids[whom])
            self._ordered(who, "promote", whom)

    async def demote(self, number, other):
        peer = await self.run(who := self._organiser(number))
        whom = pick(peer.circles.get(CIRCLE).organisers, other)
        peer.circles.demote(CIRCLE, whom)
        self._ordered(who, "demote", self.evidence.names[whom])

    # Calming down

    async def calm(self):
        """Everyone comes online, each copy of a home in turn, and within an hour or so all must be well."""
        for name in self.homes:
            self.cut_off(name, False)
        for name in self.homes:
            await self.run(name)
        for number, seconds in enumerate(_ROUNDS, 1):
            calm = Calm(self)
            for turn in range(max(map(len, self.homes.values()))):
                for name in PEOPLE if turn else ():
                    await self._swap(name)
                for name in PEOPLE:  # likes leave only while their giver is reading
                    self.home(name).peer.notes.visit()
                await trio.sleep(seconds)
                self.observe()
                calm.look()
            check_secrets(self)
            try:
                calm.check()
                break
            except AssertionError:
                if number == len(_ROUNDS):
                    raise
        calm.remember()
        for thief in self.thieves:
            thief.known = thief.known or set(self.evidence.records.values())
        self.unsettled = {name for name in PEOPLE if len(self.homes[name]) > 1}
        self.joining, self.server_lost = {}, False

    def _all(self, kind):
        return [each for each in self.model.writings if each.kind == kind]

    def _wrote(self, label, kind, who, id="", **details):
        home = self.home(who)
        writing = Writing(label, kind, who, home, id, knew=frozenset(home.holding.labels()), **details)
        self.model.writings.append(writing)
        return writing

    def _ordered(self, who, deed, whom):
        home = self.home(who)
        self.orders.append(order := Order(who, deed, whom, home, frozenset(home.holding.counted)))
        self.doubted.update(key for key in self.reactions if deed == "remove")
        self._upset(CIRCLE)
        return order

    def _organiser(self, number):
        """One who is an organiser as far as their own home knows."""
        views = {
            name: self.model.roster_of(self.roster_in(self.home(name).holding.counted)) for name in PEOPLE
        }
        return pick([name for name in reversed(PEOPLE) if name in views[name].organisers], number)

    def _parted(self, who, whom):
        home = self.home(who)
        self.model.part(home.choices, who, whom, home.holding.labels(), self._is_plain(who, whom))
        self.doubted.update(key for key in self.reactions if {key[1], key[0].by} == {who, whom})
        self.joining.clear()

    def _is_plain(self, *people):
        return self.unsettled.isdisjoint(people)

    def _upset(self, *unsettled):
        self.unsettled.update(unsettled)
        self.joining.clear()
        if CIRCLE not in unsettled:
            self.model.upset()
