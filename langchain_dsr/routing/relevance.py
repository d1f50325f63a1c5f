"""Whether a skill suits a request at all. A ranking always has a best skill, suited or not."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from langchain_core.embeddings import Embeddings
from scipy.special import expit

from langchain_dsr.models.embeddings import Vectors, embed_queries
from langchain_dsr.routing.ranking import Ranking, centered
from langchain_dsr.selection.kernels import Floats


class RelevanceJudge:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    def judge(self, ranking: Ranking) -> Ranking:
        if "relevance" in ranking.stages:
            return ranking
        return replace(
            ranking,
            stages=ranking.stages
            | {
                "relevance": ranking.quality
                * (ranking.stages.get("embedding", ranking.quality) > 0.25)
            },
        )
