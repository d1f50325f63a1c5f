"""Weigh the evidence for each skill: every part of a request votes.

Each part scores the skills in the light of the whole request, and a softmax turns its scores into
the odds that it asks for each. A skill's odds are summed over the parts. So a need that one clause
states still gets its skill, however much of the request is about something else. A part that
points at one skill has more say than one that could mean any.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langchain_dsr.selection.kernels import Floats

_BEST_FEW = 10  # their mean word score is what a skill that suits can expect


@dataclass(frozen=True)
class Weights:
    """How much each kind of evidence counts, in log-odds. `benchmarks/routing_fit.py` fits them.

    They hold for any size of library: cosines are measured from the library's center, and BM25
    is left on its own scale, where weak evidence stays weak.
    """

    meaning: float = 24.5
    words: float = 3.4
    lone_word: float = 0.9  # the share of the strongest word that is ignored: one may be chance
    phrases: float = 0.6
    other_script: float = 0.8  # the credit for words that a skill in another script cannot share
    focus: float = 1.5  # a part's say is this power of the chance that two of its votes agree


class Evidence(NamedTuple):
    """What speaks for each skill, as (parts, skills). The first part is the whole request.

    Attributes:
        meaning: The cosine with the part.
        words: BM25.
        strongest_word: The most that one term adds to `words`.
        other_script: As (skills,), how much more of it than of the request is not in Latin script.
        phrases: The weight of the pairs of neighbouring words that part and skill share.
        copies: As (skills, skills), which are so alike that votes for them agree.
    """

    meaning: Floats
    words: Floats
    strongest_word: Floats
    other_script: Floats
    phrases: Floats | float = 0.0
    copies: np.ndarray | None = None


class Scores(NamedTuple):
    """Each skill's log-odds, and what went into them."""

    log_odds: Floats
    votes: Floats  # (parts, skills): that this part is the need, and this skill meets it
    words: Floats  # (parts, skills)


def weigh(evidence: Evidence, weights: Weights) -> Scores:
    words = evidence.words - weights.lone_word * evidence.strongest_word
    lexical = weights.words * words + weights.phrases * evidence.phrases
    lexical = lexical + lexical[0]
    expected = np.sort(lexical)[:, -_BEST_FEW:].mean(axis=1, keepdims=True)
    logits = (
        weights.meaning * (evidence.meaning + evidence.meaning[0]).astype(np.float64)
        + lexical
        + weights.other_script * evidence.other_script * expected
    )
    choice = logits - log_sum(logits, axis=1)
    chances = np.exp(choice)
    agreeing = chances if evidence.copies is None else chances @ evidence.copies
    say = weights.focus * np.log((chances * agreeing).sum(axis=1, keepdims=True))
    votes = choice + say - log_sum(say, axis=0)
    return Scores(log_sum(votes, axis=0)[0], votes, words)


def log_sum(logs: Floats, axis: int) -> Floats:
    return np.logaddexp.reduce(logs, axis=axis, keepdims=True)
