"""One pool, as its member uses it."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import SupportsFloat, get_args

import numpy as np
import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.pools import limits
from overlay.pools.documents import read_model
from overlay.pools.membership import Membership
from overlay.pools.results import Item, Method, Status
from overlay.pools.status import describe
from overlay.wire.cards import sign_token
from overlay.wire.errors import Refused, Unreachable, Violation
from overlay.wire.invites import write_invite
from overlay.wire.limits import INVITE_SECONDS
from overlay.wire.records import check_text, content_id
from overlay.wire.schema import pools_pb2 as pb
from overlay.wire.schema.core_pb2 import Invite
from recsys.errors import UserError
from recsys.items.priorities import parse_priorities
from recsys.pooling.floors import Refusal
from recsys.pooling.pick import Pick
from recsys.pooling.picks import Taste
from recsys.pooling.predictions import Prediction, item_means
from recsys.pooling.queries import Asker
from recsys.pooling.sums import Sums

_INVITE_SERVERS = 3


class Pool:
    def __init__(self, context: Context, delivery: Delivery, pool: str) -> None:
        self._context, self._delivery, self.id = context, delivery, pool
        self.membership = Membership(context, delivery, pool)

    @property
    def name(self) -> str:
        return self.membership.name

    def invite(self) -> str:
        """Text with which any number of people can join for a week."""
        if self.membership.coordinator != self._context.me:
            raise UserError(f"Only the coordinator of {self.name!r} admits members. Ask them for an invite.")
        secret, db, now = os.urandom(16), self._context.db, self._context.clock()
        with db.transaction():
            db.write("DELETE FROM pool_invites WHERE expires < ?", now)
            db.write(
                "INSERT INTO pool_invites VALUES (?, ?, ?)", content_id(secret), self.id, now + INVITE_SECONDS
            )
        card, servers = self._delivery.directory.signed, self._delivery.servers.known()[:_INVITE_SERVERS]
        # The token is the joiner's voucher, on a server that admits by invitation only.
        token = sign_token(self._context.identity, nonce=os.urandom(8))
        invite = Invite(card=card, name=self.name, servers=servers, secret=secret, pool=self.id, token=token)
        return write_invite(self._context.identity, invite)

    async def status(self, refresh: bool = True) -> Status:
        """With `refresh`, asks the coordinator first, and waits a few seconds at most."""
        if refresh:
            await self.membership.look()
        return await describe(self.membership, self._context.me)

    def items(self, search: str = "", rated: bool = False) -> list[Item]:
        """Those whose id or title holds every word of `search`."""
        check_text("search", search)
        holdings = self.membership.holdings
        ids, words, ratings = holdings.charter.catalogue.items, search.casefold().split(), holdings.ratings()
        found = [
            item
            for item in (ratings if rated else range(len(ids)))
            if all(word in f"{ids[item]} {holdings.charter.title(item)}".casefold() for word in words)
        ]
        return self._described(found)

    def rate(self, item: str, rating: float) -> Item:
        """`item` is an id or a title. Changing a contributed rating changes only our own picks."""
        check_text("item", item)
        holdings = self.membership.holdings
        number = holdings.charter.find(item)
        holdings.rate(
            {number: holdings.charter.scale.steps(rating)}, self._context.clock() + limits.SETTLE_SECONDS
        )
        self._changed()
        return self._described([number])[0]

    def unrate(self, item: str) -> Item:
        check_text("item", item)
        number = self.membership.holdings.charter.find(item)
        self.membership.holdings.unrate(number)
        self._changed()
        return self._described([number])[0]

    def import_ratings(self, ratings: Mapping[str, float], skip_unknown: bool = False) -> int:
        """All of them or none. Returns how many were stored."""
        for name in ratings:
            check_text("item", name)
        charter = self.membership.holdings.charter
        unknown = [name for name in ratings if not charter.matches(name)]
        if unknown and (not skip_unknown or len(unknown) == len(ratings)):
            remedy = (
                "Check the ids" if len(unknown) == len(ratings) else "Correct them, or use --skip-unknown"
            )
            raise UserError(
                f"Nothing was imported: {self.name!r} lacks {len(unknown):,} of the {len(ratings):,} items, "
                f"such as {unknown[0][:100]!r}. {remedy}."
            )
        steps: dict[int, int] = {}
        for name, rating in ratings.items():
            if charter.matches(name):
                try:
                    number, given = charter.find(name), charter.scale.steps(rating)
                    if steps.setdefault(number, given) != given:
                        raise UserError("it is rated twice, by id and by title. Keep one.")
                except UserError as error:
                    raise UserError(f"Nothing was imported because of {name!r}: {error}") from None
        self.membership.holdings.rate(steps, settled=0)
        self._changed()
        return len(steps)

    async def picks(
        self,
        prefer: str | Sequence[float] = "",
        top: int = 10,
        method: Method | None = None,
        encrypted: bool = False,
    ) -> list[Pick]:
        """Unrated items, best first. `prefer` is like "price=-2,quiet=1", or lists every weight.

        They are scored at home, unless `encrypted` sends a query for one of the paper's two predictions.
        """
        method = method or ("collaborative" if encrypted else "ranked")
        check_text("method", method)
        if not _lists_numbers(prefer):
            check_text("list of priorities", prefer)
        if method not in get_args(Method) or (encrypted and method == "ranked"):
            raise UserError("Choose the method content or collaborative, or, when scoring at home, ranked.")
        if not 1 <= top <= limits.MAX_PICKS:
            raise UserError(f"Ask for 1 to {limits.MAX_PICKS:,} picks.")
        holdings = self.membership.holdings
        catalogue, scale = holdings.charter.catalogue, holdings.charter.scale
        weights = (
            parse_priorities(prefer, catalogue.names) if isinstance(prefer, str) else np.array(prefer, float)
        )
        if len(weights) != len(catalogue.names) or not np.isfinite(weights).all():
            raise UserError(f"Give a number for each of the {len(catalogue.names)} attributes.")
        taste = Taste(catalogue, scale, holdings.ratings(), weights)
        if method == "ranked":
            return await trio.to_thread.run_sync(taste.ranked, await holdings.model(), top)
        if not encrypted:
            return await trio.to_thread.run_sync(taste.predicted, method, await holdings.model(), top)
        try:
            return await self._ask(taste, method, top)
        except Unreachable:
            raise UserError("The coordinator is offline. Try later, or leave out --encrypted.") from None
        except (Refused, Refusal, Violation) as error:
            raise UserError(
                f"The encrypted query failed: {error}. Picks without --encrypted still work."
            ) from None

    async def _ask(self, taste: Taste, prediction: Prediction, top: int) -> list[Pick]:
        membership, charter = self.membership, self.membership.holdings.charter
        edition = (await membership.poll(idle=True)).model
        sums = Sums.empty(charter.items)
        if edition:
            summary = await membership.line.fetch(pb.POOL_SUMMARY, edition)
            sums = await trio.to_thread.run_sync(read_model, charter, summary, False)
        if not len(sums.paired):
            raise UserError(f"{self.name!r} has no model to query yet. Leave out --encrypted until it has.")
        asker = await trio.to_thread.run_sync(Asker, charter.items, sums.paired, taste.ratings, charter.scale)
        query = pb.PoolQuery(pool=self.id, model=edition, ciphertexts=asker.query)
        answer = await self._delivery.request(membership.coordinator, query, pb.PoolAnswer)
        near = await trio.to_thread.run_sync(asker.read, answer.ciphertexts)
        return taste.from_neighbours(
            prediction, near, item_means(sums.raters, sums.totals, charter.scale), top
        )

    def _described(self, items: list[int]) -> list[Item]:
        holdings = self.membership.holdings
        charter, ratings = holdings.charter, holdings.ratings()
        sent = holdings.spent(but=self.membership.duties.outgoing)
        return [
            Item(
                charter.catalogue.items[item],
                charter.title(item),
                round(ratings[item] * charter.scale.step, 9) if item in ratings else None,
                item in sent,
            )
            for item in items
        ]

    def _changed(self) -> None:
        self.membership.wake()
        self._context.emit(Happened.POOL)


def _lists_numbers(value: object) -> bool:
    if isinstance(value, str | bytes | bytearray | Mapping) or not isinstance(value, Collection):
        return False
    return all(isinstance(each, SupportsFloat) for each in value)
