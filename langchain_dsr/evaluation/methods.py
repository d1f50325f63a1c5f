"""Variants of one retriever to compare, all on its index and its models."""

from collections.abc import Sequence
from typing import cast

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.evaluation.queries import Query
from langchain_dsr.evaluation.report import Method
from langchain_dsr.retriever import DSRRetriever
from langchain_dsr.routing import PointwiseRanker
from langchain_dsr.selection import METHODS, Method as SelectionMethod, Selector

VARIANTS = (*METHODS, "embedder", "pointwise")


def check_variant(name: str) -> str:
    if name not in VARIANTS:
        raise DSRError(
            f"Unknown method {name!r}.{suggest(name, VARIANTS)} Use one of: {', '.join(VARIANTS)}."
        )
    return name


def variant(retriever: DSRRetriever, name: str) -> Method:
    """The retriever with another selection, as its `embedder` alone, or as published."""
    changes: dict[str, object]
    if check_variant(name) == "embedder":
        changes = {"ranker": PointwiseRanker(), "selector": Selector("top-k")}
    elif name == "pointwise":
        changes = {"ranker": PointwiseRanker(retriever.ranker.reranker)}
    else:
        changes = {"selector": Selector(cast(SelectionMethod, name))}
    changed = retriever.model_copy(update=changes)
    return lambda query, k: changed.invoke(query, k=k)


def check_gold(retriever: DSRRetriever, queries: Sequence[Query]) -> None:
    """Refuse labels that no method could find, since they would pass for misses."""
    with retriever.index.reading() as (_, view):
        unknown = [(q.id, id_) for q in queries for id_ in sorted(q.gold) if id_ not in view.row_of]
    if unknown:
        query_id, id_ = unknown[0]
        raise DSRError(
            f"{len(unknown)} gold skills are not in the library, such as {id_!r} of the query "
            f"{query_id!r}.{suggest(id_, view.ids)} Use the ids that `dsr search` prints."
        )
