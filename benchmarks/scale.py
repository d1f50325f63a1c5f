"""Sync time, latency, memory, disk and recall as a library grows, and after heavy churn.

    python -m benchmarks.scale LIBRARY QUERIES WORK [--copies 1 4.3 10]

A larger library is the real one plus variants of its skills, each with a tenth of its lines taken
from another skill. A variant's vector is synthetic: a blend of those two skills' vectors, with
noise. Queries go through the real default models. The first size is measured again after churn.
Times are CPU time.
"""

import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.routing_setup import open_large, routing_parser
from benchmarks.tables import print_table
from langchain_dsr import DSRRetriever, TransformerEmbeddings
from langchain_dsr.evaluation import load_queries
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import FolderSource
from langchain_dsr.models.embeddings import embed_queries
from langchain_dsr.routing.presets import PRESETS
from langchain_dsr.selection.kernels import unit

PER_POOL = 1000


class Blends(TransformerEmbeddings):
    """The default embedder for queries. A skill's name says which real vectors to blend."""

    real: np.ndarray

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        rows = []
        for text in texts:
            first, second, seed = map(int, text.partition(" | ")[0].rpartition(" ")[2].split("x"))
            noise = np.random.default_rng(seed).normal(0, 0.008, self.real.shape[1])
            blend = 0.75 * self.real[first] + 0.25 * self.real[second] + noise
            rows.append(self.real[first] if first == second else blend)
        return np.array(rows).tolist()


def write_pools(arguments: Any, folder: Path, copies: float, churn: bool) -> int:
    """Write the library as pools. Churn replaces every third pool with new skills."""
    with open_large(arguments).index.reading() as (db, view):
        real, count = view.skills(db, range(len(view))), round(copies * len(view))
        np.save(folder.with_suffix(".npy"), view.vectors)
    folder.mkdir(exist_ok=True)
    for start in range(0, count, PER_POOL * (3 if churn else 1)):
        lines = []
        for number in range(start, min(count, start + PER_POOL)):
            seed, first = number + churn * count, number % len(real)
            chance = random.Random(seed)
            second = first if seed < len(real) else chance.randrange(len(real))
            own, other = (real[row].body.splitlines() or [""] for row in (first, second))
            if first != second:
                own = [chance.choice(other) if chance.random() < 0.1 else line for line in own]
            name = f"{real[first].name.replace('|', '')} {first}x{second}x{seed}"
            fields = {"id": seed, "name": name, "description": real[first].description}
            lines.append(json.dumps(fields | {"body": "\n".join(own)}))
        (folder / f"{start}.jsonl").write_text("\n".join(lines))
    return count


def sync(folder: Path) -> tuple[float, float]:
    embeddings = Blends(**vars(PRESETS["default"].embeddings))
    embeddings.real = np.load(folder.with_suffix(".npy"))
    start = time.process_time()
    SkillIndex(folder.with_suffix(".index"), embeddings, FolderSource(folder)).sync()
    return time.process_time() - start, peak_gigabytes()


def query(folder: Path, sets: list[list[str]]) -> tuple[list[str], float, float]:
    retriever = DSRRetriever.from_index(folder.with_suffix(".index"))
    retriever.invoke("warm up")
    latencies = []
    for queries in sets:
        times = []
        for text in queries:
            start = time.process_time()
            retriever.invoke(text, k=10)
            times.append(1000 * (time.process_time() - start))
        latencies.append("{:.0f} / {:.0f}".format(*np.quantile(times, [0.5, 0.95])))
    peak, index, found = peak_gigabytes(), retriever.index, []
    vectors = embed_queries(index.embeddings, [text for queries in sets for text in queries])
    with index.reading() as (_, view):
        for vector in unit(vectors - view.center):
            exact = np.argsort(-(view.vectors @ vector))[:50]
            found.append(np.isin(exact, index.nearest(view, vector[None], 60, view.routed | True)))
    return latencies, peak, float(np.mean(found))


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(arguments: Any, folder: Path, copies: float, churn: bool) -> list[object]:
    sets = [
        [one.query for one in load_queries(arguments.queries / f"{name}.jsonl")[:60]]
        for name in ("requests", "tasks")
    ]
    count = alone(write_pools, arguments, folder, copies, churn)
    seconds, sync_peak = alone(sync, folder)
    latencies, query_peak, recall = alone(query, folder, sets)
    disk = sum(file.stat().st_size for file in folder.with_suffix(".index").rglob("*")) / 1e9
    label = f"{count:,}" + (", a third replaced" if churn else "")
    return [label, f"{seconds:.0f}", sync_peak, *latencies, query_peak, disk, f"{recall:.3f}"]


def memory_over_time(arguments: Any, count: int) -> None:
    retriever, chance = open_large(arguments), random.Random(0)
    words = " ".join(q.query for q in load_queries(arguments.queries / "requests.jsonl")).split()
    for number in range(1, count + 1):
        start = chance.randrange(len(words))
        retriever.invoke(" ".join(words[start : start + chance.randint(3, 40)]))
        if number % (count // 5) == 0:
            print(f"peak after {number:,} queries: {peak_gigabytes():.3f} GB", flush=True)


if __name__ == "__main__":
    parser = routing_parser(__doc__)
    parser.add_argument("--copies", type=float, nargs="*", default=[1, 4.312, 10])
    parser.add_argument("--soak", type=int, default=5000, help="queries for the memory check")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
        rows = (
            measure(arguments, Path(scratch, f"size{position}"), copies, churn)
            for position, copies in enumerate(arguments.copies)
            for churn in (False, True)[: 1 + (position == 0)]
        )
        header = ["skills", "sync, s", "sync, GB", "requests, ms", "tasks, ms", "query, GB"]
        print_table([*header, "disk, GB", "recall@50"], rows)
    if arguments.soak:
        memory_over_time(arguments, arguments.soak)
