"""Split a request into the parts that may each call for a skill."""

import re
import textwrap
from typing import Any

from langchain_dsr.errors import DSRError
from langchain_dsr.index.terms import UNSPACED

MAX_QUERY_CHARACTERS = 100_000

_MOST_SENTENCES = 256
_LONGEST_SENTENCE = 400
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|\w\S*")
_JOINT = re.compile(
    r"[,;:]\s+(?:(?:and|then|plus|but) )*|[，；、]|\s(?:and then|and also|and|then|plus|as well as"
    r"|but|so that|so|before|after|once|while|when|because|и)\s",
    re.IGNORECASE,
)
# A word before one of these is a verb, so its clause asks for something and is no item in a list.
_ASKS = re.compile(
    r"\w+ (?:an?|the|this|that|these|those|my|our|your|their|its|each|every|all|some|it|them|me|us"
    r"|up|out|in|off|whether|if|how|what|which|who)\b",
    re.IGNORECASE,
)
_MOST_CLAUSES = 6


def check_query(query: Any) -> str:
    """Return the query, trimmed, or refuse it."""
    if not isinstance(query, str):
        raise DSRError(f"A query is a string, not {type(query).__name__}. Pass the request's text.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise DSRError(
            f"The query has {len(query):,} characters, and the limit is "
            f"{MAX_QUERY_CHARACTERS:,}. Pass the request without its attachments."
        )
    if not query.strip():
        raise DSRError("The query is blank. Describe the task that needs skills.")
    return query.strip().encode(errors="replace").decode()  # tokenizers refuse lone surrogates


def split_query(query: str) -> list[str]:
    """The whole request, then its sentences, then the clauses of each in a short one."""
    sentences = _group(
        [
            piece
            for sentence in dict.fromkeys(map(str.strip, _SENTENCE_END.split(query)))
            for piece in textwrap.wrap(sentence, _LONGEST_SENTENCE)
            if _WORD.search(piece)
        ]
    )
    parts = [query, *sentences] if len(sentences) > 1 else [query]
    if len(sentences) <= 2:
        parts += [clause for sentence in sentences for clause in _clauses(sentence)]
    return parts


def is_one_sentence(query: str) -> bool:
    return not _SENTENCE_END.search(query.rstrip("。！？"))


def _group(sentences: list[str]) -> list[str]:
    """Join fragments to a neighbour, and in a very long text whole sentences too."""
    groups: list[str] = []
    shortest = sum(map(len, sentences)) // _MOST_SENTENCES
    for sentence in sentences:
        if groups and (_words(groups[-1]) < 4 or len(groups[-1]) < shortest):
            groups[-1] += " " + sentence
        else:
            groups.append(sentence)
    if len(groups) > 1 and _words(groups[-1]) < 3:
        groups[-2:] = [" ".join(groups[-2:])]
    return groups


def _clauses(sentence: str) -> list[str]:
    """Each step of a sentence that lists several, or else its halves."""
    steps = [step for step in _JOINT.split(sentence) if _words(step) > 1]
    if 2 < len(steps) <= _MOST_CLAUSES and any(map(_ASKS.match, steps[1:])):
        return steps
    return _halves(sentence)


def _halves(sentence: str) -> list[str]:
    """The sentence cut in two, at a firm joint if it has one, and as near its middle as can be."""
    cuts = []
    for joint in _JOINT.finditer(sentence):
        halves = [sentence[: joint.start()], sentence[joint.end() :]]
        # "And" also joins nouns, and several commas make a list.
        is_firm = "then" in joint[0] or ("," in joint[0] and sentence.count(",") == 1)
        if min(map(_words, halves)) > 1:
            cuts.append((not is_firm, abs(len(halves[0]) - len(halves[1])), halves))
    return min(cuts)[-1] if cuts else []


def _words(text: str) -> int:
    return len(_WORD.findall(text))
