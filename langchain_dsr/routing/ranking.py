"""The candidates for one request, and what a ranker must do to make them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from langchain_dsr.index.catalog import Session
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.view import Mask, View
from langchain_dsr.library import Skill
from langchain_dsr.models.embeddings import Vectors
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.request import Request
from langchain_dsr.selection.kernels import Floats, unit

ALIKE = 0.5  # the cosine from which two skills do one job


@dataclass(frozen=True)
class Search:
    """One consistent state of an index, and the rows that a request may have."""

    index: SkillIndex
    db: Session
    view: View
    allowed: Mask


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first. Every array has one row a candidate.

    Attributes:
        quality: From 0 to 1; what selection weighs.
        center: Where directions are measured from: the library's mean, or the origin.
        matched_part: The index of the request's part that each suits best.
        stages: Each stage's scores by name; NaN where a stage did not look.
        searched: How many skills they were chosen from.
    """

    request: Request
    center: Vectors
    skills: list[Skill]
    quality: Floats
    embeddings: Floats
    matched_part: np.ndarray
    stages: dict[str, Floats]
    searched: int = 0

    @property
    def relevance(self) -> Floats:
        """From 0 to 1: whether a skill suits the request at all. Under 0.5 it probably does not."""
        return self.stages["relevance"]

    @property
    def vectors(self) -> Floats:
        return unit(self.embeddings - self.center)

    @property
    def query_vector(self) -> Floats:
        return unit(self.request.vectors[0] - self.center)

    @property
    def needs(self) -> np.ndarray:
        """The part that each is nearest in meaning, other than the whole if there is another."""
        parts = self.request.vectors[1:] if self.request.parts[1:] else self.request.vectors
        return (self.vectors @ unit(parts - self.center).T).argmax(axis=1)

    def take(self, which: Any) -> "Ranking":
        """The candidates at these indices, or under this mask."""
        rows = np.arange(len(self.skills))[which if len(which) else slice(0)]
        return replace(
            self,
            skills=[self.skills[row] for row in rows],
            quality=self.quality[rows],
            embeddings=self.embeddings[rows],
            matched_part=self.matched_part[rows],
            stages={name: scores[rows] for name, scores in self.stages.items()},
        )

    def rescored(self, quality: Floats, **stages: Floats) -> "Ranking":
        """The candidates in the order of a new quality, with further stages' scores."""
        ranking = replace(self, quality=quality, stages=self.stages | stages)
        return ranking.take(np.argsort(-quality, kind="stable"))


@runtime_checkable
class Ranker(Protocol):
    """The stages before selection. Model calls lie between them, so that queries can share them."""

    @property
    def reranker(self) -> Reranker | None: ...

    def split(self, query: str) -> list[str]:
        """The texts to embed, the whole query first."""

    def retrieve(self, search: Search, request: Request, k: int) -> Ranking:
        """At least `k` candidates, if that many are allowed."""

    def pairs(self, ranking: Ranking) -> list[tuple[str, str]]:
        """What the reranker is to score, for the first candidates or all."""

    def rerank(self, ranking: Ranking, logits: Sequence[float]) -> Ranking:
        """Take in the reranker's scores for those pairs."""

    def cover(self, ranking: Ranking) -> Ranking:
        """Raise the skills that a part of the request would otherwise go without."""


def best_rows(view: View, rows: np.ndarray, scores: Floats, count: int) -> np.ndarray:
    """Where in `rows` the highest scores are, best first. Ties go by id."""
    return np.lexsort((view.id_order[rows], -scores.round(5)))[:count]
