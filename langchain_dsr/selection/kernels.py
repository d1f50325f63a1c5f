"""How alike two skills are."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def unit(vectors: Floats) -> Floats:
    """Each vector scaled to length one. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def cosine_similarity(vectors: Floats) -> Floats:
    """The cosine of every pair. A zero vector is like itself and nothing else."""
    units = unit(np.asarray(vectors, dtype=np.float64))
    similarity = np.clip(units @ units.T, -1, 1)
    np.fill_diagonal(similarity, 1)
    return similarity


def residual_similarity(vectors: Floats, query: Floats, weight: float) -> Floats:
    """The cosine of unit vectors once `weight` (λ) of the query's direction is taken out.

    Two skills then no longer look alike merely because both suit the query.
    """
    vectors = np.asarray(vectors, dtype=np.float64)
    residuals = vectors - np.outer(vectors @ query, query)
    return cosine_similarity(weight * residuals + (1 - weight) * vectors)
