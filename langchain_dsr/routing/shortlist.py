"""Retrieve by meaning and by words, and gather the evidence for the best skills."""

from typing import NamedTuple

import numpy as np

from langchain_dsr.index.lexical import Ints
from langchain_dsr.routing.ranking import Search, best_rows
from langchain_dsr.routing.request import Request
from langchain_dsr.routing.scoring import Evidence, Weights, weigh
from langchain_dsr.selection.kernels import Floats, unit

_LEVEL_OFF = 16  # terms; past these BM25 grows with a part's length, and the evidence does not
_NEAR_COPY = 0.85  # the cosine past which two skills are one choice


class Shortlist(NamedTuple):
    """The retrieved rows, best first, with their first-stage log-odds and all their evidence."""

    rows: Ints
    retrieved: Floats
    evidence: Evidence


def shortlist(search: Search, request: Request, count: int, weights: Weights) -> Shortlist:
    view, lexicon = search.view, search.view.lexicon
    terms = lexicon.read(search.db, request.parts)
    lengths = np.array([[np.count_nonzero(part)] for part in terms.sequences])
    damping = (1 + lengths / _LEVEL_OFF) ** -0.5
    parts = unit(request.vectors - view.center)

    bm25 = lexicon.scores(terms)  # (parts, skills)
    rows = _propose(search, unit(parts + parts[0]), bm25, count)
    vectors = unit(view.vectors[rows] - view.center)
    first = (
        parts @ vectors.T,
        damping * bm25[:, rows],
        damping * lexicon.strongest_term(terms, rows),
        np.maximum(lexicon.non_latin[rows] - terms.non_latin, 0),
    )
    retrieved = weigh(Evidence(*first), weights).log_odds
    best = best_rows(view, rows, retrieved, count)
    rows, vectors = rows[best], vectors[best]

    sequences = lexicon.sequences(search.db, view.records[rows].tolist())
    evidence = Evidence(*(scores[..., best] for scores in first))._replace(
        phrases=damping * lexicon.phrases(terms, sequences),
        copies=(vectors @ vectors.T >= _NEAR_COPY) | np.eye(len(rows), dtype=bool),
    )
    return Shortlist(rows, retrieved[best], evidence)


def _propose(search: Search, asked: Floats, bm25: Floats, count: int) -> Ints:
    """The rows that any part puts among its best, by meaning or by words."""
    proposed = np.zeros(len(search.view), bool)
    proposed[search.index.nearest(search.view, asked, count, search.allowed)] = True
    for scores in bm25 * search.allowed:
        matched = np.flatnonzero(scores)
        cutoff = np.partition(scores[matched], -count)[-count] if len(matched) > count else 0
        proposed[matched[scores[matched] >= cutoff]] = True
    return np.flatnonzero(proposed)
