"""Run a ranker's stages over an index, with each model called once for all the queries."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from langchain_dsr.errors import DSRError
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.library import Filter
from langchain_dsr.routing.query import check_query
from langchain_dsr.routing.ranking import Ranker, Ranking, Search
from langchain_dsr.routing.request import Request, embed_requests


def rank_queries(
    index: SkillIndex, ranker: Ranker, queries: Sequence[str], filter: Filter | None, k: int
) -> list[Ranking]:
    """Embed, retrieve, rerank, cover. Each ranking holds at least `k` skills, if that many pass."""
    requests = embed_requests(
        index.embeddings, [ranker.split(check_query(query)) for query in queries]
    )

    index.catch_up(np.stack([request.vectors[0] for request in requests]), filter)
    rankings = [_retrieve(index, ranker, request, filter, k) for request in requests]
    if index.was_stale(list({skill.id for ranking in rankings for skill in ranking.skills})):
        rankings = [_retrieve(index, ranker, request, filter, k) for request in requests]

    return [ranker.cover(one) if one.skills else one for one in _rerank(ranker, rankings)]


def _rerank(ranker: Ranker, rankings: list[Ranking]) -> list[Ranking]:
    if ranker.reranker is None:
        return rankings
    pairs = [ranker.pairs(ranking) if ranking.skills else [] for ranking in rankings]
    distinct = list(dict.fromkeys(chain.from_iterable(pairs)))
    scores = ranker.reranker.score(distinct) if distinct else []
    if len(scores) != len(distinct) or not np.isfinite(scores).all():
        raise DSRError("The reranker must return one finite score for each pair. Check the model.")
    score_of = dict(zip(distinct, scores, strict=True))
    return [
        ranker.rerank(ranking, [score_of[pair] for pair in own]) if own else ranking
        for ranking, own in zip(rankings, pairs, strict=True)
    ]


def _retrieve(
    index: SkillIndex, ranker: Ranker, request: Request, filter: Filter | None, k: int
) -> Ranking:
    with index.reading() as (db, view):
        allowed = view.routed & view.matching(filter)
        width = request.vectors.shape[1]
        if not allowed.any():
            none = np.zeros(0)
            center = np.zeros(width, np.float32)
            return Ranking(request, center, [], none, np.zeros((0, width)), none.astype(int), {})
        if view.vectors.shape[1] != width:
            raise DSRError(
                f"The stored vectors have {view.vectors.shape[1]} dimensions and the embedder "
                f"gives {width}. Use the embedder that filled the store."
            )
        ranking = ranker.retrieve(Search(index, db, view, allowed), request, k)
        return replace(ranking, searched=int(allowed.sum()))
