"""Whether a skill suits a request at all. A ranking always has a best skill, suited or not."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from langchain_core.embeddings import Embeddings
from scipy.special import expit

from langchain_dsr.models.embeddings import embed_queries
from langchain_dsr.routing.ranking import Ranking
from langchain_dsr.routing.reference import ANY_TEXT, SMALL_TALK
from langchain_dsr.selection.kernels import Floats, unit

# `benchmarks/relevance_fit.py` fits these.
WEIGHTS = {
    "meaning": 16.78,
    "words": 1.93,
    "phrases": 0.98,
    "quality": 0.37,
    "chattiness": -21.11,
    "library": -0.04,
    "constant": -3.79,
}


class RelevanceJudge:
    """A logistic model, fitted on libraries of 3 to 18,553 skills with the default embedder.

    Cosines are measured from fixed texts and not from the library's center: in a library of
    three skills, every request lies on the side of one of them.
    """

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    @cached_property
    def _references(self) -> tuple[Floats, Floats]:
        vectors = embed_queries(self._embeddings, ANY_TEXT + SMALL_TALK)
        origin = vectors[: len(ANY_TEXT)].mean(axis=0)
        return origin, unit(vectors[len(ANY_TEXT) :] - origin)

    def judge(self, ranking: Ranking) -> Ranking:
        """Add `relevance`, unless the ranker has a measure of its own."""
        if "relevance" in ranking.stages:
            return ranking
        relevance = expit(self.signs(ranking) @ list(WEIGHTS.values()))
        return replace(ranking, stages=ranking.stages | {"relevance": relevance})

    def signs(self, ranking: Ranking) -> Floats:
        """As (candidates, `WEIGHTS`)."""
        origin, small_talk = self._references
        parts = unit(ranking.request.vectors - origin)
        signs = {
            "meaning": (unit(ranking.embeddings - origin) @ parts.T).max(axis=1),
            "words": np.log1p(ranking.stages.get("words", 0.0)),
            "phrases": np.log1p(ranking.stages.get("phrases", 0.0)),
            "quality": np.maximum(np.log(ranking.quality + 1e-9), -8),
            "chattiness": max(0.0, (small_talk @ parts[0]).max() - 0.3),
            "library": np.log(max(ranking.searched, 1)) ** 2,  # more skills, more chance matches
            "constant": 1.0,
        }
        return np.stack(np.broadcast_arrays(*(signs[name] for name in WEIGHTS)), axis=1)
