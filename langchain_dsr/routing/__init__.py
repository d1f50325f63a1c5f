"""Retrieve and rerank: from a query to a ranking of candidates."""

from langchain_dsr.routing.hybrid import HybridRanker
from langchain_dsr.routing.pointwise import PointwiseRanker
from langchain_dsr.routing.ranking import Ranker, Ranking

__all__ = ["HybridRanker", "PointwiseRanker", "Ranker", "Ranking"]
