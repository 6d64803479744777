"""A key holder's part. It takes nothing on the coordinator's word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recsys.errors import UserError
from recsys.pooling.floors import Items, Refusal
from recsys.pooling.masks import sum_masks
from recsys.pooling.rounds import Approval, Header, Round, Share, check_quorum, set_id
from recsys.pooling.signing import Signer, Verify, digest
from recsys.pooling.unmasking import count_raters


@dataclass
class Promise:
    """What a holder has agreed to under one round number. Store it before the answer leaves."""

    set_id: bytes = b""
    count_id: bytes = b""


class KeyHolder:
    def __init__(self, round: Round, me: Signer, promise: Promise, verify: Verify) -> None:
        round.check(verify)
        self._group = round.roster.own_group(me.peer_id)
        self._round, self._me, self._verify = round, me, verify
        self.promise = promise

    def approve(self, contributors: Sequence[tuple[str, bytes]]) -> Approval:
        chosen = set_id(self._round, contributors)
        self._keep_to(chosen)
        return Approval(self._me.peer_id, self._me.sign("pool-approval", chosen))

    def share_counts(self, headers: Sequence[Header], approvals: Sequence[Approval]) -> Share:
        chosen = self._certified(headers, approvals)
        return self._share(chosen, headers, np.arange(self._round.items))

    def share_sums(
        self, headers: Sequence[Header], approvals: Sequence[Approval], counts: Sequence[Share]
    ) -> Share:
        """The holder works out the counts, and from them the cells; the coordinator names none."""
        chosen = self._certified(headers, approvals)
        count = count_raters(self._round, chosen, headers, counts, self._verify)
        if self.promise.count_id not in (b"", count.id):
            raise Refusal("this round was already unmasked for other counts")
        self.promise.count_id = count.id
        return self._share(count.id, headers, count.positions)

    def _certified(self, headers: Sequence[Header], approvals: Sequence[Approval]) -> bytes:
        chosen = set_id(self._round, [(header.member, header.id) for header in headers])
        check_quorum(self._round, chosen, approvals, self._verify)
        for header in headers:
            try:
                header.check(self._round, self._verify)
            except UserError as error:
                # Padding a set with forged or earlier contributions would leave the new ones alone in it.
                raise Refusal(f"the set holds a contribution not made for this round: {error}") from None
        self._keep_to(chosen)
        return chosen

    def _keep_to(self, chosen: bytes) -> None:
        if self.promise.set_id not in (b"", chosen):
            raise Refusal("another set was already approved for this round")
        self.promise.set_id = chosen

    def _share(self, subject: bytes, headers: Sequence[Header], positions: Items) -> Share:
        key = self._round.keys[self._group].open(self._round.roster, self._me)
        seeds = (header.seed(self._round, self._group, key) for header in headers)
        # A seed that does not open spoils the sum, which is then rejected; refusing would stall the pool.
        cells = sum_masks(filter(None, seeds), positions).tobytes()
        return Share(self._me.peer_id, cells, self._me.sign("pool-share", digest(subject, cells)))
