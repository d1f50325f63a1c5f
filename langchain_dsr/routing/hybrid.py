"""The default ranking: every part of a request votes, by meaning and by words.

Each part scores the skills, and a softmax turns its scores into the odds that it asks for each.
A skill's score is its odds summed over the parts. So a need that one clause states still gets its
skill, however much of the request is about something else.

The weights were fitted by maximum likelihood, and hold for any library size: cosines are measured
from the library's center, and BM25 is left on its own scale, where weak evidence stays weak.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from langchain_dsr.index.lexical import Ints, QueryTerms
from langchain_dsr.index.staging import skill_text
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.query import split_query
from langchain_dsr.routing.ranking import Ranking, Request, Search, best_rows, centered
from langchain_dsr.selection.kernels import Floats

_PER_PART = 60  # how many skills each part proposes, by meaning and again by words
_RERANKED_CHARACTERS = 320  # the name and description carry what a small reranker can use
_SHORT_PART = 400


@dataclass(frozen=True)
class Weights:
    """How much each kind of evidence counts, in log-odds."""

    meaning: float = 10.5  # the cosine with the part, plus the cosine with the whole request
    words: float = 1.55  # BM25
    lone_word: float = 0.85  # the share of the strongest word that is ignored: one may be chance
    phrases: float = 0.6  # pairs of neighbouring words
    confidence: float = 0.06  # a part that matches nothing well gets less say
    kinship: float = 7.0  # in a long task, likeness to the skills that surely suit
    reranker: float = 0.15  # the reranker's logit


@dataclass(frozen=True)
class HybridRanker:
    """Retrieves by embeddings and BM25; reranks by phrases, kinship and a model.

    Attributes:
        reranker: Its logit is blended into the scores of the first `reranked` candidates.
        candidates: How many skills are retrieved.
    """

    reranker: Reranker | None = None
    candidates: int = 80
    reranked: int = 16
    weights: Weights = Weights()

    def split(self, query: str) -> list[str]:
        return split_query(query)

    def retrieve(self, search: Search, request: Request, k: int) -> Ranking:
        view, lexicon, weights = search.view, search.view.lexicon, self.weights
        count = max(self.candidates, k)
        terms = lexicon.read(search.db, request.parts)
        # BM25 grows with a part's length, and the evidence does not: past 16 terms it levels off.
        damping = (1 + (terms.weights**2).sum(axis=1, keepdims=True) / 16) ** -0.5
        parts = centered(request.vectors, view.center)
        asked = parts + parts[0]

        bm25 = lexicon.scores(terms)  # (parts, skills)
        rows = _propose(search, asked, bm25, max(_PER_PART, count // len(parts), k))
        vectors = centered(view.vectors[rows], view.center)
        words = damping * (bm25[:, rows] - weights.lone_word * lexicon.strongest_term(terms, rows))
        logits = weights.meaning * asked @ vectors.T + weights.words * words  # (parts, rows)
        retrieved = logsumexp(self._votes(logits), axis=0)
        best = best_rows(view, rows, retrieved, count)
        rows, vectors, words, logits = rows[best], vectors[best], words[:, best], logits[:, best]

        sequences = lexicon.sequences(search.db, view.records[rows].tolist())
        phrases = damping * lexicon.phrases(terms, sequences)
        votes = self._votes(logits + weights.phrases * phrases)
        scores = logsumexp(votes, axis=0)
        kinship = np.zeros(len(rows))
        if length := _length(terms):
            # Near-copies are no support for each other.
            likeness = lexicon.likeness(sequences) * (vectors @ vectors.T < 0.85)
            kinship = length * likeness @ np.exp(scores)
        scores += weights.kinship * kinship

        if len(votes) > 1 and len(request.parts[0]) > _SHORT_PART:
            votes[0] = -np.inf  # the reranker is to read the part that matters, not the whole
        matched = votes.argmax(axis=0), np.arange(len(rows))
        stages = {
            "embedding": (parts @ vectors.T)[matched],
            "words": words[matched],
            "retrieved": retrieved[best],
            "phrases": phrases[matched],
            "kinship": kinship,
        }
        skills = view.skills(search.db, rows)
        ranking = Ranking(request, view.center, skills, scores, vectors, matched[0], stages)
        return ranking.rescored(_quality(scores))

    def pairs(self, ranking: Ranking) -> list[tuple[str, str]]:
        texts = (
            skill_text(skill, _RERANKED_CHARACTERS) for skill in ranking.skills[: self.reranked]
        )
        return [
            (ranking.request.parts[part], text[:_RERANKED_CHARACTERS])
            for part, text in zip(ranking.matched_part, texts, strict=False)
        ]

    def rerank(self, ranking: Ranking, logits: Sequence[float]) -> Ranking:
        read = np.full(len(ranking.skills), np.nan)
        read[: len(logits)] = logits
        bonus = np.nan_to_num(read - min(logits))  # the unread count as the worst of the read
        scores = 2 * np.log(ranking.quality) + self.weights.reranker * bonus
        return ranking.rescored(_quality(scores), reranker=read)

    def _votes(self, logits: Floats) -> Floats:
        """The log-odds, as (parts, rows), that this part is the need and this skill meets it."""
        logits = logits.astype(np.float64)
        totals = logsumexp(logits, axis=1, keepdims=True)
        return logits - totals + log_softmax(self.weights.confidence * totals, axis=0)


def _propose(search: Search, asked: Floats, bm25: Floats, count: int) -> Ints:
    """The rows that any part puts among its best, by meaning or by words."""
    proposed = np.zeros(len(search.view), bool)
    proposed[
        search.index.nearest(search.view, centered(asked, np.zeros(1)), count, search.allowed)
    ] = True
    for scores in bm25:
        scores = scores * search.allowed
        cutoff = np.partition(scores, -count)[-count] if len(scores) > count else 0
        proposed |= (scores >= cutoff) & (scores > 0)
    return np.flatnonzero(proposed)


def _length(terms: QueryTerms) -> float:
    """0 for a request of up to 40 terms, rising to 1 for a task of 80."""
    return float(np.clip(len(terms.sequences[0]) / 40 - 1, 0, 1))


def _quality(log_odds: Floats) -> Floats:
    """The root of the odds against the best, since the DPP squares it."""
    return np.exp(np.maximum(log_odds - log_odds.max(), -600) / 2)
