"""Weigh the evidence for each skill: every part of a request votes.

Each part scores the skills, and a softmax turns its scores into the odds that it asks for each.
A skill's odds are summed over the parts. So a need that one clause states still gets its skill,
however much of the request is about something else.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langchain_dsr.selection.kernels import Floats


@dataclass(frozen=True)
class Weights:
    """How much each kind of evidence counts, in log-odds. `benchmarks/routing_fit.py` fits them.

    They hold for any size of library: cosines are measured from the library's center, and BM25
    is left on its own scale, where weak evidence stays weak.
    """

    meaning: float = 11.0
    words: float = 1.9
    lone_word: float = 0.9  # the share of the strongest word that is ignored: one may be chance
    phrases: float = 0.6
    confidence: float = 0.05  # a part that matches nothing well gets less say
    kinship: float = 8.0


class Evidence(NamedTuple):
    """What speaks for each skill, as (parts, skills).

    Attributes:
        meaning: The cosine with the part, plus the cosine with the whole request.
        words: BM25.
        strongest_word: The most that one term adds to `words`.
        phrases: The weight of the pairs of neighbouring words that part and skill share.
        likeness: As (skills, skills), and only for a long task, whose skills tend to be akin.
    """

    meaning: Floats
    words: Floats
    strongest_word: Floats
    phrases: Floats | float = 0.0
    likeness: Floats | None = None


class Scores(NamedTuple):
    """Each skill's log-odds, and what went into them."""

    log_odds: Floats
    votes: Floats  # (parts, skills): that this part is the need, and this skill meets it
    words: Floats  # (parts, skills)
    kinship: Floats  # likeness to the skills that surely suit


def weigh(evidence: Evidence, weights: Weights) -> Scores:
    words = evidence.words - weights.lone_word * evidence.strongest_word
    logits = (
        weights.meaning * evidence.meaning.astype(np.float64)
        + weights.words * words
        + weights.phrases * evidence.phrases
    )
    totals = log_sum(logits, axis=1)
    say = weights.confidence * totals
    votes = logits - totals + say - log_sum(say, axis=0)
    odds = log_sum(votes, axis=0)[0]
    kinship = np.zeros(len(odds)) if evidence.likeness is None else evidence.likeness @ np.exp(odds)
    return Scores(odds + weights.kinship * kinship, votes, words, kinship)


def log_sum(logs: Floats, axis: int) -> Floats:
    return np.logaddexp.reduce(logs, axis=axis, keepdims=True)
