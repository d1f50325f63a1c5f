"""The selection methods by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.selection.greedy import (
    DeterminantGain,
    Gain,
    MarginalRelevanceGain,
    pick_greedily,
)
from langchain_dsr.selection.kernels import Floats, cosine_similarity, residual_similarity

Method = Literal["dpp", "cosine-dpp", "mmr", "residual-mmr", "top-k"]
METHODS: tuple[Method, ...] = get_args(Method)

# Under a budget a gain is divided by cost to this power. Dividing by the whole cost would fill
# the prompt with short skills that barely suit.
COST_WEIGHT = 0.25


@dataclass(frozen=True)
class Selector:
    """A selection method, with λ: how much of the query's direction residual methods remove."""

    method: Method = "dpp"
    residual_weight: float = 0.85

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise DSRError(
                f"Unknown selection {self.method!r}.{suggest(str(self.method), METHODS)} "
                f"Use one of: {', '.join(METHODS)}."
            )
        if not 0 <= self.residual_weight <= 1:
            raise DSRError(f"residual_weight must be from 0 to 1, not {self.residual_weight}.")

    def similarity(self, vectors: Floats, query: Floats) -> Floats:
        """How alike this method finds each pair, from -1 to 1."""
        if self.method in ("dpp", "residual-mmr"):
            return residual_similarity(vectors, query, self.residual_weight)
        return cosine_similarity(vectors)

    def select(
        self,
        quality: Floats,
        vectors: Floats,
        query: Floats,
        k: int,
        *,
        given: Floats | None = None,
        costs: Sequence[float] | Floats | None = None,
        budget: float | None = None,
    ) -> list[int]:
        """Choose up to `k` candidates and return their indices, highest quality first.

        Args:
            quality: One number a candidate, from 0 to 1.
            vectors: One unit vector a candidate.
            query: The query's unit vector.
            k: How many to choose.
            given: The vectors of what is already chosen; the picks complement them.
            costs: One number a candidate, weighed against its gain.
            budget: The most that the picks may cost together.
        """
        count = len(quality)
        if count == 0:
            return []
        quality = np.asarray(quality, dtype=np.float64)
        everything = vectors if given is None else np.vstack([vectors, given])
        gain = self._gain(np.pad(quality, (0, len(everything) - count)), everything, query)
        for index in range(count, len(everything)):
            gain.add(index)
        sizes = np.zeros(count) if costs is None else np.asarray(costs, dtype=np.float64)
        limit = np.inf if budget is None else budget
        picked = pick_greedily(gain, quality, k, sizes, limit, COST_WEIGHT)
        return sorted(picked, key=lambda index: (-quality[index], index))

    def _gain(self, quality: Floats, vectors: Floats, query: Floats) -> Gain:
        if self.method == "top-k":
            return DeterminantGain(quality, np.eye(len(quality)))  # nothing is like anything
        similarity = self.similarity(vectors, query)
        if self.method in ("dpp", "cosine-dpp"):
            return DeterminantGain(quality, (1 + similarity) / 2)
        return MarginalRelevanceGain(quality, similarity)
