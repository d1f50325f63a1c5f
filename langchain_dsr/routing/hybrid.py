"""The default ranker: retrieve by meaning and by words, then rerank by closer reading."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from langchain_dsr.index.lexical import Ints
from langchain_dsr.index.staging import skill_text
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.query import split_query
from langchain_dsr.routing.ranking import Ranking, Search, best_rows
from langchain_dsr.routing.request import Request
from langchain_dsr.routing.scoring import Evidence, Weights, weigh
from langchain_dsr.selection.kernels import Floats, unit

_PER_PART = 60  # how many skills each part proposes, by meaning and again by words
_LEVEL_OFF = 16  # terms; past these BM25 grows with a part's length, and the evidence does not
_LONG_TASK = 40  # terms; kinship starts to count here, and counts in full at twice as many
_NEAR_COPY = 0.85  # the cosine past which skills are no support for each other
_RERANKED_CHARACTERS = 240  # the name and description carry what a small reranker can use
_SHORT_REQUEST = 400  # characters; of a longer one the reranker reads only the matching part


class Shortlist(NamedTuple):
    """The retrieved rows, best first, with their first-stage log-odds and all their evidence."""

    rows: Ints
    vectors: Floats
    retrieved: Floats
    evidence: Evidence


@dataclass(frozen=True)
class HybridRanker:
    """Retrieves by embeddings and BM25; reranks by phrases, kinship and a model.

    Attributes:
        reranker: It reads the first `reranked` candidates, and promotes the better half.
        reranker_weight: What one unit of its logit counts for. Raise it for a strong model.
        candidates: M, how many skills are retrieved.
    """

    reranker: Reranker | None = None
    reranker_weight: float = 0.15
    reranked: int = 12
    candidates: int = 80
    weights: Weights = field(default_factory=Weights)

    def split(self, query: str) -> list[str]:
        return split_query(query)

    def shortlist(self, search: Search, request: Request, k: int) -> Shortlist:
        view, lexicon = search.view, search.view.lexicon
        count = max(self.candidates, k)
        terms = lexicon.read(search.db, request.parts)
        damping = (1 + (terms.weights**2).sum(axis=1, keepdims=True) / _LEVEL_OFF) ** -0.5
        parts = unit(request.vectors - view.center)
        asked = parts + parts[0]

        bm25 = lexicon.scores(terms)  # (parts, skills)
        rows = _propose(search, unit(asked), bm25, max(_PER_PART, count // len(parts), k))
        vectors = unit(view.vectors[rows] - view.center)
        strongest = lexicon.strongest_term(terms, rows)
        first = asked @ vectors.T, damping * bm25[:, rows], damping * strongest
        retrieved = weigh(Evidence(*first), self.weights).log_odds
        best = best_rows(view, rows, retrieved, count)
        rows, vectors = rows[best], vectors[best]

        sequences = lexicon.sequences(search.db, view.records[rows].tolist())
        likeness = None
        if (length := min(len(terms.sequences[0]) / _LONG_TASK - 1, 1)) > 0:
            likeness = length * lexicon.likeness(sequences) * (vectors @ vectors.T < _NEAR_COPY)
        meaning, words, strongest = (scores[:, best] for scores in first)
        phrases = damping * lexicon.phrases(terms, sequences)
        evidence = Evidence(meaning, words, strongest, phrases, likeness)
        return Shortlist(rows, vectors, retrieved[best], evidence)

    def retrieve(self, search: Search, request: Request, k: int) -> Ranking:
        rows, vectors, retrieved, evidence = self.shortlist(search, request, k)
        log_odds, votes, words, kinship = weigh(evidence, self.weights)
        if len(votes) > 1 and len(request.parts[0]) > _SHORT_REQUEST:
            votes[0] = -np.inf
        part = votes.argmax(axis=0)
        at_part = part, np.arange(len(rows))
        center = search.view.center
        stages = {
            "embedding": (unit(request.vectors - center)[part] * vectors).sum(axis=1),
            "words": words[at_part],
            "retrieved": retrieved,
            "phrases": np.asarray(evidence.phrases)[at_part],
            "kinship": kinship,
        }
        skills, raw = search.view.skills(search.db, rows), search.view.vectors[rows]
        quality = _quality(log_odds)
        return Ranking(request, center, skills, quality, raw, part, stages).rescored(quality)

    def pairs(self, ranking: Ranking) -> list[tuple[str, str]]:
        limit = _RERANKED_CHARACTERS
        return [
            (ranking.request.parts[part], skill_text(skill, limit)[:limit])
            for part, skill in zip(
                ranking.matched_part, ranking.skills[: self.reranked], strict=False
            )
        ]

    def rerank(self, ranking: Ranking, logits: Sequence[float]) -> Ranking:
        read = np.full(len(ranking.skills), np.nan)
        read[: len(logits)] = logits
        # A small reranker's high scores mean something and its low ones do not.
        bonus = np.fmax(read - np.median(logits), 0)
        log_odds = 2 * np.log(ranking.quality) + self.reranker_weight * bonus
        return ranking.rescored(_quality(log_odds), reranker=read)


def _propose(search: Search, asked: Floats, bm25: Floats, count: int) -> Ints:
    """The rows that any part puts among its best, by meaning or by words."""
    proposed = np.zeros(len(search.view), bool)
    proposed[search.index.nearest(search.view, asked, count, search.allowed)] = True
    for scores in bm25 * search.allowed:
        matched = np.flatnonzero(scores)
        cutoff = np.partition(scores[matched], -count)[-count] if len(matched) > count else 0
        proposed[matched[scores[matched] >= cutoff]] = True
    return np.flatnonzero(proposed)


def _quality(log_odds: Floats) -> Floats:
    """The root of the odds against the best, since the DPP squares it."""
    return np.exp(np.maximum(log_odds - log_odds.max(), -600) / 2)
