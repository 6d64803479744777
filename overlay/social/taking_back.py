"""Taking back all that we said under one person's posts, even once the friendship has ended."""

from dataclasses import dataclass
from itertools import islice

from overlay.delivery.context import Context
from overlay.social.archive import Archive, HeldPost
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.social.replies import Replies
from overlay.social.threads import Threads

_BATCH = 500


@dataclass(frozen=True, slots=True)
class TakenBack:
    replies: int
    reactions: int


class TakingBack:
    def __init__(
        self,
        context: Context,
        people: People,
        archive: Archive,
        threads: Threads,
        replies: Replies,
        reactions: Reactions,
    ) -> None:
        self._context, self._people, self._archive = context, people, archive
        self._threads, self._replies, self._reactions = threads, replies, reactions

    def posts(self, who: str) -> list[HeldPost]:
        """That person's posts under which a reply or a reaction of ours stands, newest first."""
        held, found = self._archive.newest(author=self._people.find(who)), []
        while batch := list(islice(held, _BATCH)):
            reacted = self._reactions.reacted([post.id for post in batch])
            found += [post for post in batch if post.id in reacted]
        return found

    def former(self) -> list[str]:
        """Those who are no longer friends, or never were, and under whose posts something of ours stands."""
        authors = self._reactions.authors()
        return [each for each in authors if each != self._context.me and not self._people.is_friend(each)]

    def all(self, who: str) -> TakenBack:
        """Erase our replies under their posts, and withdraw our likes, comments and shares of those."""
        peer, reactions = self._people.find(who), 0
        with self._context.db.transaction():
            for post in self.posts(peer):
                if mine := self._reactions.mine(post.id):
                    reactions += len(mine)
                    self._reactions.remove(post.id)
            for reply in (replies := self._threads.ours_to(peer)):
                self._replies.remove(reply.id)
        return TakenBack(len(replies), reactions)
