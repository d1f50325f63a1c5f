"""Fit the ranker's six weights, and cross-validate them.

    python -m benchmarks.routing_fit LIBRARY QUERIES WORK

The loss is a smooth count of gold skills that rank low. Cells are Recall / Full Coverage of the
top ten, before the reranking model and selection.
"""

from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.routing_setup import QuerySet, query_sets, routing_parser
from benchmarks.tables import print_table
from langchain_dsr.routing import HybridRanker
from langchain_dsr.routing.ranking import Search
from langchain_dsr.routing.request import embed_requests
from langchain_dsr.routing.scoring import Evidence, Weights, log_sum, weigh
from langchain_dsr.routing.shortlist import shortlist

FOLDS = 5
SHARES = {"tasks": 0.8, "requests": 1, "combined": 1, "pairs": 0.6, "singles": 0.3}  # others: 0.2


class Example(NamedTuple):
    set: str
    fold: int
    weight: float
    evidence: Evidence
    gold: np.ndarray  # each candidate's share of the gold skills


def examples(name: str, query_set: QuerySet) -> list[Example]:
    (retriever, queries), ranker = query_set, HybridRanker()
    index, share, found = retriever.index, SHARES.get(name, 0.2) / len(queries), []
    requests = embed_requests(index.embeddings, [ranker.split(query.query) for query in queries])
    for position, (query, request) in enumerate(zip(queries, requests, strict=True)):
        with index.reading() as (db, view):
            search = Search(index, db, view, view.routed)
            rows, _, evidence = shortlist(search, request, ranker.candidates, ranker.weights)
        gold = np.array([view.ids[row] in query.gold for row in rows]) / len(query.gold)
        found.append(Example(name, position % FOLDS, share, evidence, gold))
    return found


def fit(train: list[Example]) -> Weights:
    scale = np.array(astuple(Weights()))

    def loss(factors: np.ndarray) -> float:
        weights, total = Weights(*factors * scale), 0.0
        for example in train:
            odds = weigh(example.evidence, weights).log_odds
            gold = example.gold > 0
            ranks = expit((odds - odds[gold, None]) / 0.7).sum(axis=1) - 0.5
            found = 1 / (1 + (ranks / 7) ** 1.5)
            # A little likelihood keeps the odds on a scale that means something.
            likelihood = np.log(np.exp(odds[gold] - log_sum(odds, axis=0)) + 1e-3)
            total -= example.weight * example.gold[gold] @ (10 * found + 0.3 * likelihood)
        return total

    return Weights(*minimize(loss, np.full(len(scale), 0.7), method="L-BFGS-B", tol=1e-4).x * scale)


def cell(scored: list[tuple[Example, Weights]]) -> str:
    recalls = np.array(
        [e.gold[np.argsort(-weigh(e.evidence, w).log_odds)[:10]].sum() for e, w in scored]
    )
    return f"{recalls.mean():.3f} / {np.isclose(recalls, 1).mean():.3f}"


if __name__ == "__main__":
    sets = query_sets(routing_parser(__doc__).parse_args())
    everything = [example for name, own in sets.items() for example in examples(name, own)]
    print("fitted on all:", np.round(astuple(fit(everything)), 2), "shipped:", Weights())
    by_fold = [fit([e for e in everything if e.fold != fold]) for fold in range(FOLDS)]
    rows = []
    for name in sets:
        own = [example for example in everything if example.set == name]
        shipped = cell([(example, Weights()) for example in own])
        rows.append([name, shipped, cell([(example, by_fold[example.fold]) for example in own])])
    print_table(["set", "shipped weights", "cross-validated"], rows)
