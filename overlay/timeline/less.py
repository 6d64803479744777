"""What we have asked to see less of: topics and people. It is kept in our own space, and nobody is told."""

import json
from dataclasses import dataclass
from typing import Literal

from overlay.delivery.context import Context
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.prefixes import clean_prefix
from overlay.wire.records import check_text
from recsys.errors import UserError

_SUBJECT = "less-topic"
_ROOM = 200  # bytes of JSON. A longer choice would stand out from other settings by its size
_NAMED = 3  # words in a topic's label


@dataclass(frozen=True, slots=True)
class Choice:
    id: str  # for a topic, the id of the post that it was taken from; for an author, their peer id
    kind: Literal["topic", "author"]
    label: str  # the topic's main words, or the author's name


class Less:
    def __init__(self, context: Context, preferences: Preferences, people: People) -> None:
        self._preferences, self._people = preferences, people
        self._topics: dict[str, dict[str, float]] | None = None
        preferences.follow(_SUBJECT, lambda post, words, local: self._forget())
        context.db.on_rollback(self._forget)

    def topics(self) -> dict[str, dict[str, float]]:
        """Each topic's words and their weights, by the post that it was taken from."""
        if self._topics is None:
            self._topics = {post: words for post, words in self._preferences.under(_SUBJECT).items() if words}
        return self._topics

    def add_topic(self, post: str, words: dict[str, float]) -> Choice:
        kept = list(words.items())
        while len(kept) > 1 and len(json.dumps(dict(kept))) > _ROOM:
            kept.pop()
        self._preferences.set(f"{_SUBJECT}/{post}", dict(kept))
        return _topic(post, dict(kept))

    def add_author(self, peer: str) -> Choice:
        self._people.show_less(peer)
        return self._author(peer)

    def all(self) -> list[Choice]:
        """The topics, latest first, and then the authors."""
        topics = [_topic(post, words) for post, words in reversed(self.topics().items())]
        return topics + [
            self._author(peer) for peer, times in self._preferences.under("less").items() if times
        ]

    def undo(self, choice: str) -> Choice:
        """By a choice's id or the start of one, or by its label."""
        check_text("choice", choice)
        wanted, choices = clean_prefix(choice), self.all()
        found = [each for each in choices if wanted == each.label.lower()] or [
            each for each in choices if each.id.lower().startswith(wanted)
        ]
        if len(found) != 1:
            problem = "More than one" if found else "None"
            raise UserError(
                f"{problem} of your 'show less' choices is '{choice}'. Give an id from their list."
            )
        subject = _SUBJECT if found[0].kind == "topic" else "less"
        self._preferences.set(f"{subject}/{found[0].id}", 0)
        return found[0]

    def _author(self, peer: str) -> Choice:
        return Choice(peer, "author", self._people.label(peer))

    def _forget(self) -> None:
        self._topics = None


def _topic(post: str, words: dict[str, float]) -> Choice:
    main = [word for word, weight in words.items() if weight >= max(words.values()) / 2]
    return Choice(post, "topic", ", ".join(main[:_NAMED]))
