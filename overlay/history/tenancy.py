"""The spaces that this peer holds for others, and whose room each takes."""

from overlay.delivery.accounts import GUEST
from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.audience import Audience
from overlay.history.files import Files
from overlay.history.needs import Needs
from overlay.history.store import Held, Store
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.kinds import Sort
from overlay.wire.spaces import Space


class Tenancy:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        store: Store,
        files: Files,
        needs: Needs,
        audience: Audience,
    ) -> None:
        self._db, self._me, self._mailbox, self._audience = context.db, context.me, delivery.mailbox, audience
        self._store, self._files, self._needs = store, files, needs

    def account_for(self, space: Space, peer: str) -> str:
        """Whose room the space takes if we hold it at `peer`'s request. Empty if we would not hold it."""
        if space.owner == self._me and space.sort is not Sort.CIRCLE:
            return ""
        if space.sort is Sort.OWN and peer != space.owner:
            return ""
        if self._mailbox is None:  # someone with no server leaves their own space with friends
            return peer if space.sort is Sort.OWN and self._audience.is_friend(peer) else ""
        if self._mailbox.accounts.exists(space.owner):
            return space.owner
        # The owner has yet to come back to a server that was lost, and any holder may repair it meanwhile.
        held = self._store.find(space.id)
        return held.account if held and held.account else peer if self._mailbox.accounts.exists(peer) else ""

    def admit(self, held: Held, account: str) -> None:
        if account and account != held.account:
            if (
                self._db.value("SELECT count(*) FROM spaces WHERE account = ? AND account != ''", account)
                >= limits.MAX_SPACES
            ):
                if held.account:
                    return
                raise Violation(Code.QUOTA, "this server holds as many spaces for you as it will")
            self._store.update(held, account=account)
            if self._mailbox is None:
                # Its owner may be restored from a backup that does not know us, so we must go to them.
                self._store.update(held, followed=True)

    def has_room(self, held: Held, peer: str, size: int) -> bool:
        return not (self._mailbox and held.account) or self._mailbox.room.has_room(GUEST, size)

    def drop(self, held: Held) -> None:
        self._files.erase(held)
        self._needs.drop(held)
        self._store.drop(held)
