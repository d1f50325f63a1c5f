"""What each stage adds, and how the selection methods, λ and M compare.

    python -m benchmarks.routing_ablation LIBRARY QUERIES WORK [--preset fast] [--selection-only]

Every row is compared with the first, the preset without its reranking model, paired over all the
queries of all sets.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.routing_setup import QuerySet, query_sets, routing_parser
from benchmarks.tables import print_table
from langchain_dsr.evaluation.metrics import interval, score
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing import HybridRanker, PointwiseRanker, Ranker
from langchain_dsr.routing.pipeline import rank_queries
from langchain_dsr.routing.scoring import Weights
from langchain_dsr.selection import METHODS, Selector

COLUMNS = {
    "tasks R@10": ("tasks", "recall"),
    "tasks FC@10": ("tasks", "full_coverage"),
    "requests R@10": ("requests", "recall"),
    "combined FC@10": ("combined", "full_coverage"),
    "pairs R@10": ("pairs", "recall"),
    "singles R@10": ("singles", "recall"),
}


class WholeQuery(HybridRanker):
    def split(self, query: str) -> list[str]:
        return [query]


def variants(reranker: Reranker | None, selection_only: bool) -> Iterator[tuple[Ranker, dict]]:
    """Each ranker, with the selections to try on its rankings by their rows' names."""
    others = {method: Selector(method) for method in METHODS[1:]}
    sweep = {f"λ = {weight}": Selector("dpp", weight) for weight in (0.5, 0.7, 1.0)}
    yield HybridRanker(), {"no reranking model": Selector()} | others | sweep
    yield PointwiseRanker(), {"the embedder alone": Selector("top-k")}
    if selection_only:
        return
    if reranker:
        yield HybridRanker(reranker), {"with the reranking model": Selector()}
    yield WholeQuery(), {"no parts": Selector()}
    for name, off in {
        "no words or phrases": {"words": 0, "phrases": 0},
        "no lone-word discount": {"lone_word": 0},
        "no phrases": {"phrases": 0},
        "no kinship": {"kinship": 0},
        "no confidence": {"confidence": 0},
    }.items():
        yield HybridRanker(weights=replace(Weights(), **off)), {name: Selector()}
    for count in (20, 50, 200):
        yield HybridRanker(candidates=count), {f"M = {count}": Selector()}


def rows(sets: dict[str, QuerySet], selection_only: bool) -> Iterator[list[str]]:
    labelled = [(name, query) for name, own in sets.items() for query in own.queries]
    first = None
    for ranker, selectors in variants(sets["tasks"].retriever.ranker.reranker, selection_only):
        rankings = [
            ranking
            for retriever, queries in sets.values()
            for ranking in rank_queries(
                retriever.index, ranker, [q.query for q in queries], None, 10
            )
        ]
        for label, selector in selectors.items():
            scores: dict[int, list[dict[str, float]]] = {3: [], 10: []}
            for (_, query), ranking in zip(labelled, rankings, strict=True):
                for k, scored in scores.items():
                    picked = selector.select(
                        ranking.quality, ranking.vectors, ranking.query_vector, k
                    )
                    scored.append(score([ranking.skills[row].id for row in picked], query, k))
            means = [
                np.mean(
                    [s[metric] for (n, _), s in zip(labelled, scores[10], strict=True) if n == name]
                )
                for name, metric in COLUMNS.values()
            ]
            recall = np.array([[one["recall"] for one in scored] for scored in scores.values()])
            first = recall if first is None else first
            gains = [
                "{:+.1f} [{:+.1f}, {:+.1f}]".format(gain.mean(), *interval(gain))
                if gain.any()
                else ""
                for gain in 100 * (recall - first)
            ]
            yield [label, *(f"{mean:.3f}" for mean in means), *gains]


if __name__ == "__main__":
    parser = routing_parser(__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--selection-only", action="store_true")
    arguments = parser.parse_args()
    table = rows(query_sets(arguments, arguments.preset), arguments.selection_only)
    print_table(["variant", *COLUMNS, "Δ R@3, points", "Δ R@10, points"], table)
