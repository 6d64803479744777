"""The steps by which homes and servers go away, get the time wrong, or are copied and restored."""

import shutil
from types import SimpleNamespace

import trio

from overlay.store.home import KEY
from overlay.wire.kinds import Sort
from tests.model.reference import NO
from tests.model.stage import CIRCLE, PEOPLE, Home, pick

YEAR = 365 * 86400


class AccidentSteps:
    async def switch(self, who):
        """Off if it is on, and on if it is off."""
        await (self.stop(who) if self.home(who).peer else self.run(who))

    async def switch_server(self, number):
        await self.switch(pick(self.servers, number))

    async def split(self, who, whom, with_servers):
        """Only these two run. What they do is then concurrent with what another two do next."""
        running = [*(self.servers if with_servers else ()), who, whom]
        for name in [name for name in self.homes if name not in running]:
            await self.stop(name)
        *_, one, other = [await self.run(name) for name in running]
        if who != whom:  # with no server there is no DHT, so they tell each other their addresses
            one.delivery.directory.learn(other.delivery.directory.signed)
            other.delivery.directory.learn(one.delivery.directory.signed)

    async def cut(self, who):
        """Nothing reaches them from now on, or it does again."""
        self.cut_off(who, not self.is_cut_off(who))

    async def clock(self, who, error):
        self.errors[who] = error
        self._upset()

    async def year(self, who, lived):
        """A year passes, for which they are away. The rest live through some seconds of it."""
        await self.stop(who)
        self.years += YEAR
        self._upset()
        await trio.sleep(lived)

    async def back_up(self, who):
        self.backup_of(who)

    async def back_up_server(self, number):
        self.backup_of(pick(self.servers, number))

    async def restore(self, who, number):
        old, backup = self.home(who), pick(self.backups[who], number)
        if old.peer:
            self._check_acknowledged(old)
        await self.stop(who)
        for writing in self.model.writings:
            writing.orphaned |= writing.home is old
        for order in self.orders:
            order.excused |= order.home is old
        new = self.homes[who][0] = Home(who, old.folder, holding=backup.holding, choices=set(backup.choices))
        self.world.restore(self.world.folder / backup.folder, new.folder)
        if self._choices_are_safe(old) and not (backup.forked or backup.holding.choosing):
            new.choices |= old.choices
        else:
            self._forget(who)
        self.doubted.update(key for key in self.reactions if key[1] == who)
        self._upset(who)
        await self.run(who)

    async def copy(self, who):
        """Copy the home by hand, or if that was done before, run the other copy in its place."""
        if len(self.homes[who]) == 1:
            self.homes[who].append(twin := self._copy(who))
            if twin.holding.choosing:
                self._forget(who)
            self.doubted.update(key for key in self.reactions if who in (key[1], key[0].by))
        self._upset(who)
        await self._swap(who)

    async def lose_server(self, number, age):
        """It comes back with only its key, or from a backup."""
        await self.stop(name := pick(self.servers, number))
        backup, folder = pick([*self.backups[name], None], age), self.world.folder / name
        if backup:
            self.world.restore(self.world.folder / backup.folder, name)
        else:
            shutil.rmtree(folder)
            folder.mkdir()
            shutil.copy(self.world.folder / self.backups[name][0].folder / KEY, folder)
        self.homes[name], self.server_lost = [Home(name, name)], True
        for who in PEOPLE:
            if any(home.holding.behind for home in self.homes[who]):
                self._forget(who)
        self._upset()
        await self.run(name)

    def backup_of(self, name):
        self.backups[name].append(self._copy(name))

    def _copy(self, name):
        home, folder = self.home(name), f"{name}-{next(self.numbers)}"
        self.world.copy_home(SimpleNamespace(home=self.world.folder / home.folder), folder)
        return Home(name, folder, holding=home.holding, choices=set(home.choices))

    async def _swap(self, who):
        if len(self.homes[who]) > 1:
            await self.stop(who)
            old, new = self.homes[who]
            self.homes[who], new.owed = [new, old], frozenset()
            learns = self._choices_are_safe(old) and self.servers_are_up() and not self.is_cut_off(who)
            await self.run(who)
            new.choices |= old.choices if learns else set()
            friends = {
                each for each in PEOPLE if self.model.chosen(who, "befriends", each, new.choices) != NO
            }
            self.model.let_in(who, friends, circle=False)

    def _forget(self, who):
        self.model.forget(who)
        self.doubted.update(key for key in self.reactions if who in (key[1], key[0].by))
        for backup in self.backups[who]:
            backup.forked = True

    def _choices_are_safe(self, home):
        """Whether every server holds this home's own space, or later versions."""

        def versions(holding):
            mine = (Sort.OWN, home.name)
            own = [each for each in holding.counted if self.evidence.spaces[each.header.space] == mine]
            return {each.header.topic: (each.header.version, each.id) for each in own}

        ours, theirs = versions(home.holding), [versions(self.home(name).holding) for name in self.servers]
        safe = all(held.get(topic, (0, b"")) >= ours[topic] for held in theirs for topic in ours)
        return safe and not home.holding.choosing

    def _check_acknowledged(self, home):
        """Before a home goes: a post that it no longer shows as waiting must be somewhere else."""
        others = [each for each in self.all_homes() if each is not home]
        elsewhere = set().union(*(each.holding.labels(hidden=True) for each in others))
        for post in self._all("post") if not self.server_lost else ():
            held, counted = home.peer.archive.get(post.id), post.label in home.holding.labels()
            if post.home is home and held and counted and not post.settled and post.label not in elsewhere:
                out = post.audience == "circle" and home.peer.circles.get(CIRCLE).state != "member"
                assert out or home.peer.items.of(held).waiting, f"{post} is only at {home}, and not waiting"
