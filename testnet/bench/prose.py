"""Seeded text that loads a word index as a language does: a few words are everywhere, and most are rare."""

from itertools import accumulate, product
from random import Random

TEXT_BYTES = 200
_VOCABULARY = 50_000
_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]


class Prose:
    def __init__(self, seed: int = 0) -> None:
        self._rng, spelling = Random(seed), Random(0)
        words: dict[str, None] = {}
        while len(words) < _VOCABULARY:
            syllables = 1 if len(words) < 20 else 2 if len(words) < 1000 else spelling.randint(3, 4)
            words["".join(spelling.choices(_SYLLABLES, k=syllables))] = None
        self.words = list(words)  # the commonest first
        self._weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))  # Zipf's law

    def text(self, opening: str = "") -> str:
        """Exactly `TEXT_BYTES` long, with no word cut short."""
        text = opening
        while len(text) < TEXT_BYTES:
            text += " " + " ".join(self._rng.choices(self.words, cum_weights=self._weights, k=40))
        return text[:TEXT_BYTES].rpartition(" ")[0].lstrip().ljust(TEXT_BYTES, ".")
