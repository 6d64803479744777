"""The recovery words: making them, reading them as typed, and keeping them until they are saved."""

import difflib
import re
import unicodedata
from pathlib import Path

from mnemonic import Mnemonic

from overlay.store.home import WORDS, sync_folder, write_private
from overlay.wire.identity import Identity
from overlay.wire.records import check_text
from recsys.errors import UserError

COUNT = 12
_LANGUAGE = "english"
_MAX_CHARACTERS = 4096


def new_words() -> str:
    return Mnemonic(_LANGUAGE).generate(128)


def key_of(words: str) -> Identity:
    """`words` come from `new_words` or `read_words`."""
    return Identity(Mnemonic.to_seed(words, passphrase="p2pcf")[:32])


def read_words(typed: str) -> str:
    """People copy them with numbers, commas, capitals and line breaks, and none of those matters."""
    check_text("recovery words", typed)
    given = re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", typed[:_MAX_CHARACTERS]).lower())
    if len(given) != COUNT:
        raise UserError(f"The recovery words are {COUNT}, and that is {len(given)}. Give them all, in order.")
    mnemonic = Mnemonic(_LANGUAGE)
    for place, word in enumerate(given, 1):
        if word not in mnemonic.wordlist:
            near = difflib.get_close_matches(word, mnemonic.wordlist, 1)
            advice = f"Did you mean '{near[0]}'?" if near else "Check its spelling."
            raise UserError(f"Word {place}, '{word}', is not a recovery word. {advice}")
    if not mnemonic.check(words := " ".join(given)):
        raise UserError(
            "Those words do not fit together: one is wrong or out of place. Check each against your copy."
        )
    return words


def kept_words(home: Path) -> str:
    """Empty once their owner has saved them. They have a file of their own, which no backup holds."""
    path = home / WORDS
    return path.read_text(encoding="utf-8") if path.exists() else ""


def keep_words(home: Path, words: str) -> None:
    write_private(home / WORDS, words.encode())


def forget_words(home: Path) -> None:
    (home / WORDS).unlink(missing_ok=True)
    sync_folder(home)
