"""What the routing benchmarks share: their arguments, their query sets and their indexes."""

import argparse
import json
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from langchain_dsr import DSRRetriever, bundled_skills
from langchain_dsr.evaluation import Query, load_queries

DATA = Path(__file__).parent / "data"
LARGE_SETS = "tasks", "requests", "combined"


class QuerySet(NamedTuple):
    retriever: DSRRetriever
    queries: list[Query]


def routing_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("library", type=Path)
    parser.add_argument("queries", type=Path, help=f"a folder with {', '.join(LARGE_SETS)}.jsonl")
    parser.add_argument("work", type=Path, help="where indexes are kept between runs")
    return parser


def unlabelled(name: str) -> list[str]:
    """Requests that need no skill, which `load_queries` refuses."""
    return [json.loads(line)["query"] for line in (DATA / name).read_text("utf-8").splitlines()]


def open_large(arguments: argparse.Namespace, preset: Any = "default") -> DSRRetriever:
    return DSRRetriever.from_directory(arguments.library, arguments.work / preset, preset=preset)


def query_sets(arguments: argparse.Namespace, preset: str = "default") -> dict[str, QuerySet]:
    """The large library's sets and ours. Models remember their answers, so nothing is timed."""
    large = open_large(arguments, preset)
    embeddings: Any = large.index.embeddings
    embeddings.embed_queries = _remembering(embeddings.embed_queries)
    if reranker := large.ranker.reranker:
        reranker.score = _remembering(reranker.score)
    one_liners, bundled = (
        DSRRetriever.from_directory(
            library, arguments.work / f"{preset}-{name}", embeddings=embeddings, ranker=large.ranker
        )
        for name, library in [("one", DATA / "one-liners/skills.jsonl"), ("own", bundled_skills())]
    )
    files = dict.fromkeys(LARGE_SETS, (large, arguments.queries))
    files |= dict.fromkeys(("singles", "pairs", "triples"), (one_liners, DATA / "one-liners"))
    files |= dict.fromkeys(("steps", "bundled"), (bundled, DATA))
    return {
        name: QuerySet(retriever, load_queries(folder / f"{name}.jsonl"))
        for name, (retriever, folder) in files.items()
    }


def _remembering(call: Callable[[Any], list[Any]]) -> Callable[[Sequence[Hashable]], list[Any]]:
    known: dict[Hashable, Any] = {}

    def remembered(inputs: Sequence[Hashable]) -> list[Any]:
        new = [one for one in dict.fromkeys(inputs) if one not in known]
        known.update(zip(new, call(new), strict=True))
        return [known[one] for one in inputs]

    return remembered
