"""What each stage adds, and how the selection methods, λ and M compare.

    python -m benchmarks.routing_ablation LIBRARY QUERIES WORK [--preset fast] [--selection-only]

Every row changes one thing in the first, the preset, and is paired with it over the queries of all
sets. Copies are picks among the first five that have a cosine over 0.8 with a better one.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.routing_setup import QuerySet, query_sets, routing_parser
from benchmarks.tables import print_table
from langchain_dsr import CrossEncoderReranker
from langchain_dsr.evaluation import Query
from langchain_dsr.evaluation.metrics import interval, score
from langchain_dsr.routing import HybridRanker, PointwiseRanker, Ranker, Ranking
from langchain_dsr.routing.pipeline import rank_queries
from langchain_dsr.selection import METHODS, Selector

CUTOFFS = 3, 5, 10
WITHOUT = {
    "words or phrases": {"words": 0, "phrases": 0},
    "lone-word discount": {"lone_word": 0},
    "credit for other scripts": {"other_script": 0},
    "focus": {"focus": 0},
    "phrases": {"phrases": 0},
}


class WholeQuery(HybridRanker):
    def split(self, query: str) -> list[str]:
        return [query]


class Unlifted(HybridRanker):
    def cover(self, ranking: Ranking) -> Ranking:
        return ranking


def variants(preset: HybridRanker, selection_only: bool) -> Iterator[tuple[Ranker, dict]]:
    """Each ranker, with the selections to try on its rankings by their rows' names."""
    others = {method: Selector(method) for method in METHODS[1:]}
    sweep = {f"λ = {weight}": Selector("dpp", weight) for weight in (0, 0.5, 0.7, 1)}
    yield preset, {"the preset": Selector()} | others | sweep
    yield PointwiseRanker(), {"the embedder alone": Selector("top-k")}
    if selection_only:
        return
    changed = {"no parts": WholeQuery(**vars(preset)), "no lift": Unlifted(**vars(preset))}
    for name, zeros in WITHOUT.items():
        changed[f"no {name}"] = replace(preset, weights=replace(preset.weights, **zeros))
    changed["no reranking model"] = replace(preset, reranker=None)
    changed["reranking model on every query"] = replace(preset, only_in_doubt=False)
    changed["cross-encoder in its place"] = replace(preset, reranker=CrossEncoderReranker())
    changed |= {f"M = {count}": replace(preset, candidates=count) for count in (20, 50, 200)}
    for name, ranker in changed.items():
        yield ranker, {name: Selector()}


def measure(selector: Selector, ranking: Ranking, center: np.ndarray, query: Query) -> list[float]:
    """Recall at each cutoff, and the number of copies."""
    vectors = ranking.vectors
    picks = {k: selector.select(ranking.quality, vectors, ranking.query_vector, k) for k in CUTOFFS}
    ids = {k: [ranking.skills[row].id for row in rows] for k, rows in picks.items()}
    five = replace(ranking, center=center).vectors[picks[5]]
    copies = (np.triu(five @ five.T, 1) > 0.8).any(axis=0).sum()
    return [*(score(ids[k], query, k)["recall"] for k in CUTOFFS), copies]


def rows(sets: dict[str, QuerySet], selection_only: bool) -> Iterator[list[str]]:
    queries = [query for own in sets.values() for query in own.queries]
    set_of = np.repeat(list(sets), [len(own.queries) for own in sets.values()])
    first, centers = None, []
    for ranker, selectors in variants(sets["tasks"].retriever.ranker, selection_only):
        rankings = [
            ranking
            for retriever, own in sets.values()
            for ranking in rank_queries(retriever.index, ranker, [q.query for q in own], None, 10)
        ]
        centers = centers or [ranking.center for ranking in rankings]  # the preset's, for all
        for label, selector in selectors.items():
            scores = np.array(
                [measure(selector, *p) for p in zip(rankings, centers, queries, strict=True)]
            )
            at_3, at_10 = ({name: scores[set_of == name, at] for name in sets} for at in (0, 2))
            recall = 100 * scores[:, :3].mean(axis=1)
            first = recall if first is None else first
            gain = recall - first
            yield [
                label,
                *(
                    f"{at_3[name].mean():.3f} / {at_10[name].mean():.3f}"
                    for name in list(sets)[:-1]
                ),
                " / ".join(f"{(at_10[name] == 1).mean():.3f}" for name in ("tasks", "combined")),
                f"{scores[:, 3].sum():.0f}",
                "{:+.2f} [{:+.2f}, {:+.2f}]".format(gain.mean(), *interval(gain))
                * bool(gain.any()),
            ]


if __name__ == "__main__":
    parser = routing_parser(__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--selection-only", action="store_true")
    arguments = parser.parse_args()
    sets = query_sets(arguments, arguments.preset)
    header = ["variant", *list(sets)[:-1], "FC@10, tasks / combined", "copies", "Δ Recall, points"]
    print_table(header, rows(sets, arguments.selection_only))
