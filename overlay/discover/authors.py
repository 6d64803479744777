"""How to reach the authors of search results, who may be offline."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

from overlay.delivery.directory import Directory
from overlay.social.archive import Archive, HeldPost
from overlay.wire.errors import Violation
from overlay.wire.schema.discover_pb2 import Listing

_REMEMBERED = 1024


class Authors:
    """A token reaches the disk only when a post does. Until then it would show what we searched for."""

    def __init__(self, me: str, directory: Directory, archive: Archive) -> None:
        self._me, self._directory = me, directory
        self._met: OrderedDict[str, tuple[bytes, bytes]] = OrderedDict()
        archive.arrived.listen(self._keep)

    def meet(self, listing: Listing) -> None:
        if (author := listing.author) == self._me or not listing.card:
            return
        with suppress(Violation):
            self._directory.learn(listing.card, author)
            self._met[author] = listing.card, listing.token
            self._met.move_to_end(author)
        if len(self._met) > _REMEMBERED:
            self._met.popitem(last=False)

    def keep(self, author: str) -> None:
        """So that a like can wait in the author's mailboxes. A token that they gave us is the better one."""
        if author in self._met and not self._directory.token(author):
            card, token = self._met[author]
            with suppress(Violation):
                self._directory.learn(card, author)
                self._directory.keep(author, token)

    def _keep(self, posts: Sequence[HeldPost]) -> None:
        for author in {post.author for post in posts} if self._met else ():
            self.keep(author)
