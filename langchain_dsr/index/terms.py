"""Split text into the terms that lexical search matches."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer

# Scripts written without spaces: Thai, kana, Han and (for its attached particles) Hangul.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
PAST_LATIN = "\u0370"  # terms from here on are in Greek, Cyrillic or a later script

_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+(?:\+\+|#)?")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_IS_CYRILLIC = re.compile("[а-я]")
_LONGEST_WORD = 40  # anything longer is a hash or encoded data
_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before being both but by can could
    did do does each for from had has have he her here him his how i if in into is it its just me
    my no not of on once only or our please s she should so some such t than that the their them
    then there these they this those to too us very was we were what when where which while who
    why will with would you your в во да для же и из к как ли мне мой на не но о от по с то у
    что это я""".split()  # noqa: SIM905
)


def split_terms(text: str) -> list[str]:
    """The text's terms in order: stems, without stop words."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return list(chain.from_iterable(map(_terms, words)))


def non_latin_share(terms: list[str]) -> float:
    return sum(term >= PAST_LATIN for term in terms) / max(len(terms), 1)


@lru_cache(maxsize=100_000)
def _terms(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(word):
        # Overlapping pairs find words without a dictionary.
        return tuple(word[start : start + 2] for start in range(max(1, len(word) - 1)))
    if word in _STOP_WORDS or len(word) > _LONGEST_WORD:
        return ()
    # A stemmer must not be shared between threads, and a new one costs a microsecond.
    stemmer = Stemmer.Stemmer("russian" if _IS_CYRILLIC.match(word) else "english", 0)
    return (stemmer.stemWord(word),)
