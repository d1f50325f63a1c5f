"""Run methods over queries, and sum up."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from langchain_core.documents import Document

from langchain_dsr.agent.tokens import estimate_tokens
from langchain_dsr.evaluation.metrics import METRICS, interval, score
from langchain_dsr.evaluation.queries import Query
from langchain_dsr.progress import batches

Method = Callable[[str, int], Sequence[Document]]

_SUBSETS: dict[str, Callable[[Query], bool]] = {
    "all": lambda query: True,
    "single": lambda query: len(query.gold) == 1,
    "multi": lambda query: len(query.gold) > 1,
}


@dataclass(frozen=True)
class Run:
    """One method's answer to one query."""

    ids: list[str]
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Row:
    """One method on one subset of the queries.

    Attributes:
        intervals: 95% intervals of the means.
        differences: The first method's lead over this one, as (mean, low, high), paired by query.
        tokens: The mean estimated tokens of the skills returned.
    """

    method: str
    subset: str
    k: int
    queries: int
    means: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    differences: dict[str, tuple[float, float, float]]
    tokens: float
    p50_ms: float
    p95_ms: float


def run_methods(
    methods: Mapping[str, Method], queries: Sequence[Query], k: int
) -> dict[str, list[Run]]:
    """Ask each method for `k` skills a query. They take turns, so a busy spell slows all alike."""
    for method in methods.values():
        method(queries[0].query, k)  # warm up
    runs: dict[str, list[Run]] = {name: [] for name in methods}
    for (query,) in batches(queries, 1, f"Routing, k = {k}", "query"):
        for name, method in methods.items():
            start = time.perf_counter()
            documents = method(query.query, k)
            seconds = time.perf_counter() - start
            tokens = sum(estimate_tokens(document.page_content) for document in documents)
            runs[name].append(Run([str(document.id) for document in documents], tokens, seconds))
    return runs


def summarize(runs: Mapping[str, Sequence[Run]], queries: Sequence[Query], k: int) -> list[Row]:
    """A row for each method on all, single-skill and multi-skill queries."""
    rows = []
    for subset, belongs in _SUBSETS.items():
        chosen = [position for position, query in enumerate(queries) if belongs(query)]
        if not chosen:
            continue
        answers = {name: [own[i] for i in chosen] for name, own in runs.items()}
        labelled = [queries[i] for i in chosen]
        values = {name: _scores(own, labelled, k) for name, own in answers.items()}
        first = next(iter(values.values()))
        for name, own in values.items():
            leads = {} if own is first else {metric: first[metric] - own[metric] for metric in own}
            p50, p95 = np.quantile([run.seconds * 1000 for run in answers[name]], [0.5, 0.95])
            row = Row(
                name,
                subset,
                k,
                len(chosen),
                means={metric: float(scores.mean()) for metric, scores in own.items()},
                intervals={metric: interval(scores) for metric, scores in own.items()},
                differences={m: (float(lead.mean()), *interval(lead)) for m, lead in leads.items()},
                tokens=float(np.mean([run.tokens for run in answers[name]])),
                p50_ms=float(p50),
                p95_ms=float(p95),
            )
            rows.append(row)
    return rows


def _scores(runs: Sequence[Run], queries: Sequence[Query], k: int) -> dict[str, np.ndarray]:
    scored = [score(run.ids, query, k) for run, query in zip(runs, queries, strict=True)]
    return {metric: np.array([one[metric] for one in scored]) for metric in METRICS}
