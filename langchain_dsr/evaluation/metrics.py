"""Score one list of skills, and put an interval on a mean."""

from collections.abc import Iterable, Sequence
from math import log2

import numpy as np
from numpy.typing import ArrayLike

from langchain_dsr.evaluation.queries import Query

METRICS = ("hit@1", "mrr", "ndcg", "recall", "full_coverage")


def score(ids: Sequence[str], query: Query, k: int) -> dict[str, float]:
    """Each metric over the first `k` ids."""
    ids = list(dict.fromkeys(ids[:k]))
    ranks = [rank for rank, id_ in enumerate(ids, 1) if id_ in query.gold]
    grades = dict.fromkeys(query.gold, 1.0) | query.grades
    ideal = _discounted(sorted(grades.values(), reverse=True)[:k])
    return {
        "hit@1": float(ranks[:1] == [1]),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "ndcg": _discounted(grades.get(id_, 0) for id_ in ids) / ideal if ideal else 0.0,
        "recall": len(ranks) / len(query.gold),
        "full_coverage": float(len(ranks) == len(query.gold)),
    }


def interval(values: ArrayLike) -> tuple[float, float]:
    """A 95% percentile bootstrap interval of the mean. On differences by query, it is paired."""
    random, sample = np.random.default_rng(0), np.asarray(values)
    means = [random.choice(sample, (200, len(sample))).mean(axis=1) for _ in range(25)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _discounted(grades: Iterable[float]) -> float:
    return sum(grade / log2(rank + 1) for rank, grade in enumerate(grades, 1))
