"""Greedy selection, and the gains that drive it."""

from typing import Protocol

import numpy as np

from langchain_dsr.selection.kernels import Floats

_SPANNED = 1e-9  # below this, what a candidate adds is rounding error


class Gain(Protocol):
    """What each candidate would add to the set so far."""

    def values(self) -> Floats:
        """A positive gain for each candidate; zero if it adds nothing."""

    def add(self, index: int) -> None:
        """Put a candidate into the set."""


class DeterminantGain:
    """The factor by which `det L_A` grows, for `L_ij = q_i φ_ij q_j`.

    The Cholesky factor is kept for φ alone and the qualities are multiplied in afterwards. That
    is the same product, and tiny qualities cannot drown it in rounding error.
    """

    def __init__(self, quality: Floats, kernel: Floats) -> None:
        self._weight = (quality / (quality.max() or 1)) ** 2
        self._kernel = kernel
        self._factor = np.empty((0, len(quality)))  # (picked, candidates)
        self._left = kernel.diagonal().copy()

    def values(self) -> Floats:
        return self._weight * np.where(self._left > _SPANNED, self._left, 0)

    def add(self, index: int) -> None:
        if self._left[index] > _SPANNED:
            row = self._kernel[index] - self._factor[:, index] @ self._factor
            row /= np.sqrt(self._left[index])
            self._factor = np.vstack([self._factor, row])
            self._left -= row**2


class MarginalRelevanceGain:
    """MMR: an even trade of quality against the likeness to the nearest pick."""

    def __init__(self, quality: Floats, similarity: Floats) -> None:
        self._quality = quality
        self._similarity = similarity
        self._nearest = np.full(len(quality), -1.0)

    def values(self) -> Floats:
        return (self._quality - self._nearest + 1) / 2  # shifted to be positive

    def add(self, index: int) -> None:
        self._nearest = np.maximum(self._nearest, self._similarity[index])


def pick_greedily(
    gain: Gain, quality: Floats, k: int, costs: Floats, budget: float, cost_weight: float
) -> list[int]:
    """Add the largest gain until there are `k` or nothing fits; return them in order of picking.

    Candidates are the first `len(quality)` of the gain's. Ties go to quality, then to position.
    """
    picked: list[int] = []
    is_open = costs <= budget
    discount = np.maximum(costs, 1) ** cost_weight
    while len(picked) < k and is_open.any():
        values = np.where(is_open, gain.values()[: len(quality)] / discount, -np.inf)
        tied = np.flatnonzero(values >= values.max() * (1 - 1e-12))
        best = int(tied[quality[tied].argmax()])
        picked.append(best)
        gain.add(best)
        budget -= costs[best]
        is_open[best] = False
        is_open &= costs <= budget
    return picked
