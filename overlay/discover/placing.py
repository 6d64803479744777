"""The author's side: listing public posts, keeping their copies on the best hosts, and withdrawing them."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Signal
from overlay.discover.gossip import Gossip
from overlay.discover.hosting import unwrap
from overlay.discover.walker import Walker
from overlay.history.service import History
from overlay.social.acquaintances import PUBLIC
from overlay.social.archive import Archive, HeldPost
from overlay.wire import limits
from overlay.wire.cards import sign_token
from overlay.wire.discover import LISTING_SECONDS, sign_listing, words
from overlay.wire.errors import Refused
from overlay.wire.rules.discover import HOLDER
from overlay.wire.schema.core_pb2 import Ack, Signed
from overlay.wire.schema.discover_pb2 import Listing, Place, Withdraw
from recsys.describers.host import Host, Key
from recsys.describers.vectors import Floats, pack, unpack
from recsys.describers.view import Link, unknown
from recsys.describers.walks import COPIES, Placement

MAX_LISTED = 200
RENEWAL_SECONDS = 2 * limits.DAY
_FIRST_WAIT = 60  # Then four times as long after each placing, as the post's hosts settle.
_PATIENCE = 5
_NEIGHBOURS = 4  # Listings to fetch from each host on a post's first walk, whose authors we may like.


class Placing:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        archive: Archive,
        host: Host,
        gossip: Gossip,
        embed: Callable[[str], Awaitable[Floats]],
    ) -> None:
        self._context, self._db, self._delivery, self._archive = context, context.db, delivery, archive
        self._history, self._host, self._gossip, self._embed = history, host, gossip, embed
        self._wake, self._turn = trio.Event(), trio.Lock()
        self.met: Signal[list[Listing]] = Signal()
        self._edits: dict[str, bytes] = {}  # The Edit in each listing, which is empty if it has none.
        for post, signed in self._db.rows("SELECT post, signed FROM listings"):
            listing = unwrap(signed)
            host.own[Key(context.me, post)], self._edits[post] = listing.vector, listing.edit
        delivery.resolve(HOLDER, lambda peer, withdraw: peer in self._holders(withdraw.post))
        delivery.outbox.on_settled(Withdraw, self._withdrawn)
        gossip.grown.listen(self._fill_gaps)

    def signed(self, post: str) -> bytes:
        signed: bytes = self._db.value("SELECT signed FROM listings WHERE post = ?", post)
        return signed

    def waiting(self) -> int:
        """How many listings have not had their first placing."""
        return int(self._db.value("SELECT count(*) FROM listings WHERE NOT placings"))

    def wake(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        """Place each post that is new or due, as fast as the budget for gossip allows."""
        while True:
            self._wake, wait = trio.Event(), float(_FIRST_WAIT)
            with self._context.contained("placing"):
                wait = await self._tend()
            with trio.move_on_after(wait):
                await self._wake.wait()

    async def list_new(self) -> None:
        """List the newest public posts. Older ones are no longer renewed, and lapse."""
        if not self._history.caught_up:  # A backup may hold posts that have since been deleted or edited.
            return
        newest = list(islice(self._archive.newest(author=self._context.me, audiences=[PUBLIC]), MAX_LISTED))
        kept = {post.id for post in newest}
        self._unlist([key.post for key in self._host.own if key.post not in kept])
        for post in newest:
            if self._edits.get(post.id) == (post.edit or b""):
                continue
            if text := words(post.post, post.edit):
                self._list(post, await self._embed(text))
            elif self._is_listed(post.id):  # An edit has taken all its words away.
                self._withdraw([post.id])

    async def place(self, post: str) -> None:
        """Renew one listing, and move its copies to the hosts that now suit it best."""
        async with self._turn:
            if not self._is_listed(post):
                return
            vector = unpack([self._host.own[Key(self._context.me, post)]])[0]
            placement = Placement(self._context.me, vector, self._gossip.links(), self._holders(post))
            walker = Walker(self._context, self._gossip, placement, _PATIENCE, self._gossip.budget)
            if not self._placings(post):
                walker.wanted = _NEIGHBOURS
            await walker.run()
            self.met(list(walker.listings.values()))
            if self._is_listed(post):
                await self._move(post, placement)

    def withdraw(self, everything: bool) -> None:
        """Send a tombstone after every copy of a deleted post, or of every post."""
        standing = "SELECT post FROM listings UNION SELECT post FROM copies WHERE NOT withdrawn"
        if gone := [post for post in self._db.column(standing) if everything or not self._archive.get(post)]:
            self._withdraw(gone)

    def expire(self) -> None:
        """The gate then stops a withdrawal that still waits for a host that never came back."""
        if self._db.value("SELECT 1 FROM copies WHERE expires <= ?", now := self._context.clock()):
            self._db.write("DELETE FROM copies WHERE expires <= ?", now)

    def _withdraw(self, posts: list[str]) -> None:
        with self._db.transaction():
            for post in posts:
                tombstone = Listing(post=post, withdrawn=True)
                signed = self._sign(tombstone)
                withdraw = Withdraw(version=tombstone.version, post=post, tombstone=signed)
                self._delivery.send(self._holders(post), withdraw, post)
                self._db.write("UPDATE copies SET withdrawn = TRUE WHERE post = ?", post)
            self._unlist(posts)

    async def _tend(self) -> float:
        """Returns how long to wait before the next turn."""
        if not self._history.caught_up:
            return _FIRST_WAIT
        await self.list_new()
        now = self._context.clock()
        # A date too far ahead means that the clock was set back.
        due = "SELECT post FROM listings WHERE due <= ?1 OR due > ?1 + ?2 ORDER BY placings, due LIMIT 1"
        if not (post := self._db.value(due, now, RENEWAL_SECONDS)):
            # Never long: trio's clock may stand still while the machine sleeps.
            return min((self._db.value("SELECT min(due) FROM listings") or float("inf")) - now + 1, 600.0)
        if not (debt := self._gossip.budget.debt_seconds()):
            await self.place(post)
        return debt

    async def _move(self, post: str, placement: Placement) -> None:
        listing, chosen = unwrap(self.signed(post)), placement.chosen()
        with self._db.transaction():
            signed = self._sign(listing)
            placings = self._placings(post)
            due = self._context.clock() + min(_FIRST_WAIT * 4 ** min(placings, 8), RENEWAL_SECONDS)
            row = (placings + 1, due, signed.SerializeToString(), post)
            self._db.write("UPDATE listings SET placings = ?, due = ?, signed = ? WHERE post = ?", *row)
            rows = [(post, host, listing.expires / 1000) for host in chosen]
            self._db.write_many("INSERT OR REPLACE INTO copies (post, host, expires) VALUES (?, ?, ?)", rows)

        async def settle(link: Link) -> None:
            request, budget = self._gossip.request, self._gossip.budget
            if link.host in chosen and await request(link, Place(listing=signed), Ack, budget) is not None:
                return
            if await request(link, Withdraw(version=listing.version, post=post), Ack, budget) is not None:
                self._db.write(
                    "DELETE FROM copies WHERE post = ? AND host = ? AND NOT withdrawn", post, link.host
                )

        self._gossip.learn(placement.answered.values())
        async with trio.open_nursery() as nursery:
            for host in self._holders(post):
                # After an edit the walk leads elsewhere, and the old words must not stay behind.
                if host in placement.answered or (listing.edit and not placings):
                    nursery.start_soon(settle, placement.answered.get(host) or unknown(host))

    def _list(self, post: HeldPost, vector: Floats) -> None:
        """An edited post starts afresh, since other hosts may now suit it."""
        # It may have been deleted, edited again or listed during the embedding.
        current, edit = self._archive.get(post.id), post.edit or b""
        if current and current.edit == post.edit and self._edits.get(post.id) != edit:
            listing = Listing(post=post.id, vector=pack(vector), body=post.body, edit=edit)
            with self._db.transaction(durable=False):
                signed = self._sign(listing).SerializeToString()
                self._db.write(
                    "INSERT OR REPLACE INTO listings (post, signed) VALUES (?, ?)", post.id, signed
                )
            self._host.own[Key(self._context.me, post.id)], self._edits[post.id] = listing.vector, edit

    def _unlist(self, posts: list[str]) -> None:
        for post in posts:
            self._db.write("DELETE FROM listings WHERE post = ?", post)
            self._db.after_commit(partial(self._host.own.pop, Key(self._context.me, post), None))
            self._db.after_commit(partial(self._edits.pop, post, None))

    def _sign(self, listing: Listing) -> Signed:
        listing.author, listing.version = self._context.me, self._context.next_version()
        listing.expires = int((self._context.clock() + LISTING_SECONDS) * 1000)
        if not listing.withdrawn:
            listing.card = self._delivery.directory.signed
            listing.token = sign_token(self._context.identity, published=True)
        return sign_listing(self._context.identity, listing)

    def _is_listed(self, post: str) -> bool:
        return Key(self._context.me, post) in self._host.own

    def _placings(self, post: str) -> int:
        return int(self._db.value("SELECT placings FROM listings WHERE post = ?", post))

    def _holders(self, post: str) -> list[str]:
        return self._db.column("SELECT host FROM copies WHERE post = ?", post)

    def _withdrawn(self, host: str, withdraw: Withdraw, refusal: Refused | None) -> None:
        self._db.write("DELETE FROM copies WHERE post = ? AND host = ? AND withdrawn", withdraw.post, host)

    def _fill_gaps(self, known: int) -> None:
        """Where hosts were too few for all of a post's copies, use a new one at once."""
        if known < COPIES and self._host.own:
            short = "(SELECT count(*) FROM copies WHERE copies.post = listings.post) < ?"
            self._db.write(f"UPDATE listings SET due = 0 WHERE {short}", COPIES)
            self.wake()
