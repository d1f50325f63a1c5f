"""The published first two stages: the nearest skills by cosine, then a reranker's sigmoid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from langchain_dsr.index.staging import skill_text
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.ranking import Ranking, Search, best_rows
from langchain_dsr.routing.request import Request


@dataclass(frozen=True)
class PointwiseRanker:
    """DSR's ranking as published.

    Attributes:
        reranker: Its sigmoid is the quality. Without one, the quality is (1 + cosine) / 2.
        candidates: M, how many skills are retrieved.
    """

    reranker: Reranker | None = None
    candidates: int = 50

    def split(self, query: str) -> list[str]:
        return [query]

    def retrieve(self, search: Search, request: Request, k: int) -> Ranking:
        view, count = search.view, max(self.candidates, k)
        rows = search.index.nearest(view, request.vectors, count, search.allowed)
        cosine = view.vectors[rows] @ request.vectors[0]
        best = best_rows(view, rows, cosine, count)
        rows, cosine = rows[best], cosine[best].astype(np.float64)
        return Ranking(
            request,
            center=np.zeros_like(request.vectors[0]),
            skills=view.skills(search.db, rows),
            quality=((1 + cosine) / 2).clip(0, 1),
            embeddings=view.vectors[rows],
            matched_part=np.zeros(len(rows), int),
            stages={"embedding": cosine, "retrieved": cosine},
        )

    def pairs(self, ranking: Ranking) -> list[tuple[str, str]]:
        query = ranking.request.parts[0]
        return [(query, skill_text(skill, body_characters=2000)) for skill in ranking.skills]

    def rerank(self, ranking: Ranking, logits: Sequence[float]) -> Ranking:
        scores = np.array(logits, np.float64)
        return ranking.rescored(expit(scores), reranker=scores, relevance=expit(scores))

    def cover(self, ranking: Ranking) -> Ranking:
        return ranking  # the request is one part
