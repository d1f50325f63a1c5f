"""Quality and query latency beside the peers, on the same data, in one run.

    python -m benchmarks.routing LIBRARY QUERIES WORK [--plot docs/images/routing.png]

The two methods that take seconds a query get only the first --slow queries of each set, and every
method is scored on those too. The methods take turns on each query.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import torch
from langchain_core.documents import Document

from benchmarks.peers import as_documents, peers
from benchmarks.routing_setup import LARGE_SETS, open_large, routing_parser
from benchmarks.tables import print_table
from langchain_dsr import BiEncoderReranker, CrossEncoderReranker, DSRRetriever, load_library
from langchain_dsr.evaluation import Method, Row, load_queries, run_methods, summarize
from langchain_dsr.routing import PointwiseRanker

SLOW = "stock stack", "published method"


def as_method(retriever: DSRRetriever, **changes: object) -> Method:
    changed = retriever.model_copy(update=changes)

    def method(query: str, k: int) -> list[Document]:
        if isinstance(reranker := changed.ranker.reranker, BiEncoderReranker):
            reranker.remembered.clear()  # timed without caches
        return changed.invoke(query, k=k)

    return method


def measure(ours: dict[str, Method], theirs: dict[str, Method], file: Path, slow: int) -> list[Row]:
    """Rows for all queries at k = 3, 5 and 10, and for the first `slow` at k = 10."""
    queries, everyone = load_queries(file), ours | theirs
    quick = {name: method for name, method in everyone.items() if name not in SLOW}
    first = run_methods(everyone, queries[:slow], 10)
    rest = run_methods(quick, queries[slow:], 10) if queries[slow:] else {}
    runs = {name: first[name] + rest.get(name, []) for name in quick}
    rows = summarize(runs, queries, 10)
    for k in (3, 5):  # a peer's first three are its answer for k = 3; ours are chosen anew
        rows += summarize(runs | run_methods(ours, queries, k), queries, k)
    sample = [row for row in summarize(first, queries[:slow], 10) if row.subset == "all"]
    return [row for row in rows if row.subset == "all"] + [
        replace(r, subset="first") for r in sample
    ]


def show(name: str, rows: list[Row]) -> None:
    for subset in ("all", "first"):
        chosen = [row for row in rows if row.subset == subset]
        cutoffs = sorted({row.k for row in chosen})
        cells = {
            (row.method, row.k): f"{row.means['recall']:.3f} / {row.means['full_coverage']:.3f}"
            for row in chosen
        }
        table = [
            [
                row.method,
                *(cells[row.method, k] for k in cutoffs),
                "{:+.2f} [{:+.2f}, {:+.2f}]".format(*row.differences["recall"])
                if row.differences
                else "",
                f"{row.p50_ms:,.0f} / {row.p95_ms:,.0f}",
            ]
            for row in chosen
            if row.k == 10
        ]
        header = [f"{name}, {subset} {chosen[0].queries}", *(f"k = {k}" for k in cutoffs)]
        print_table([*header, "our lead in Recall@10", "ms, p50 / p95"], table)


def plot(results: dict[str, list[Row]], file: Path) -> None:
    figure, axes = plt.subplots(1, len(results), figsize=(11, 3.6), layout="constrained")
    for axis, (name, rows) in zip(axes, results.items(), strict=True):
        for row, marker in zip((r for r in rows if r.subset == "first"), "*P^ovsDXh", strict=False):
            mean = row.means["recall"]
            spread = np.abs(np.array(row.intervals["recall"]) - mean)[:, None]
            style = {"marker": marker, "markersize": 9, "elinewidth": 0.6, "linestyle": ""}
            axis.errorbar(row.p50_ms, mean, spread, label=row.method, **style)
        axis.set(title=name, xscale="log", xlabel="median ms a query", ylim=(0.15, 1))
    axes[0].set_ylabel("Recall@10, with 95% interval")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    parser = routing_parser(__doc__)
    parser.add_argument("--slow", type=int, default=45)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    default = open_large(arguments)
    ours = {"DSR": as_method(default), "DSR, fast": as_method(open_large(arguments, "fast"))}
    with patch("langchain_dsr.models.loading.pick_dtype", return_value=torch.float32):
        ours["DSR, float32"] = as_method(open_large(arguments))  # as on a CPU without bfloat16
    theirs = peers(as_documents(load_library(arguments.library).skills), arguments.work / "peers")
    theirs["published method"] = as_method(default, ranker=PointwiseRanker(CrossEncoderReranker()))

    results = {}
    for name in LARGE_SETS:
        results[name] = measure(ours, theirs, arguments.queries / f"{name}.jsonl", arguments.slow)
        show(name, results[name])
    kept = {name: list(map(asdict, rows)) for name, rows in results.items()}
    (arguments.work / "routing.json").write_text(json.dumps(kept))
    if arguments.plot:
        plot(results, arguments.plot)
