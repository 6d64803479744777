"""Where the web addresses in a text begin and end."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import islice

from linkify_it import LinkifyIt
from linkify_it.rebuilder import REBuilder
from linkify_it.tlds import TLDS

from overlay.wire import limits

MAX_LINKS = 100  # in one text, so that a text of nothing else cannot slow its readers

_SCHEME = re.compile(r"https?://", re.IGNORECASE | re.ASCII)
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling of Persian and Indic words.
_CLOSING = ".,:;!?*" + _JOINERS
# Japanese, Korean and Thai put no space between an address and the next word.
_HOST_THEN_WORD = re.compile(
    r"://(?:[\w-]{1,63}\.){1,10}?([a-zA-Z]{2,63}|[0-9]{1,3})(?::[0-9]{1,5})?"
    r"(?=[$+=^|~]|[^\0-\u024f\u1e00-\u1eff])"  # a symbol, or anything past the Latin letters
)
_TOP_LEVEL = frozenset(TLDS)
_USER_NAME = re.compile(r"(?::[^\s/@]{0,256})?@")


@dataclass(frozen=True, slots=True)
class Link:
    """`text[start:end]` is `url` as it was written. The positions count code points."""

    url: str
    start: int
    end: int


def find_links(text: str) -> list[Link]:
    """The http and https addresses in `text`, in order. Those past `MAX_LINKS` stay plain text."""
    starts = [scheme.start() for scheme in islice(_SCHEME.finditer(text), MAX_LINKS + 1)]
    if not starts:
        return []
    if len(starts) > MAX_LINKS:
        text = text[: starts[-1]]
    links = []
    for match in _finder().match(_spaced(text)) or ():
        url = match.raw.rstrip(_CLOSING)
        # In `https://name@host`, what looks like the host is not, so neither part becomes a link.
        if url.count("/") > 2 or not _USER_NAME.match(text, match.last_index):
            links.append(Link(match.schema + url[len(match.schema) :], match.index, match.index + len(url)))
    return links


def _spaced(text: str) -> str:
    """As long as `text`, with a space for each character that linkify-it would wrongly take for a letter."""
    letters = list(text.translate({ord(each): " " for each in set(text) if _ends_address(each)}))
    for scheme in _SCHEME.finditer(text, 1):
        if not text[scheme.start() - 1].isascii():
            letters[scheme.start() - 1] = " "
    for host in _HOST_THEN_WORD.finditer(text):
        if host[1].isdigit() or host[1].lower() in _TOP_LEVEL:
            letters[host.end()] = " "
    return "".join(letters)


def _ends_address(character: str) -> bool:
    """Emoji, quotes, and the invisible characters that could make an address read as another."""
    category = unicodedata.category(character)
    return character in '"`' or category == "So" or (category[0] == "C" and character not in _JOINERS)


class _Patterns(REBuilder):
    def get_path_extra(self) -> re.Pattern[str]:
        """A dash or a middle dot within a word, as in Wikipedia's `Bose–Einstein`."""
        return re.compile(f"[–‐·・](?={self.get_pseudo_letter().pattern})|")

    def get_domain(self) -> re.Pattern[str]:
        """Some hosts have an underscore in their name."""
        letter = self.get_pseudo_letter().pattern
        return re.compile(f"(?:{letter}(?:(?:[-_]|{letter}){{0,61}}{letter})?)")


@cache
def _finder() -> LinkifyIt:
    finder = LinkifyIt({"fuzzy_email": False, "max_length": limits.MAX_TEXT, "rebuilder": _Patterns()})
    return finder.add("ftp:", None).add("mailto:", None).add("//", None)
