"""Why a query got the skills that it got."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from langchain_dsr.library import Skill
from langchain_dsr.routing.ranking import Ranking
from langchain_dsr.selection import Selector
from langchain_dsr.selection.kernels import Floats

Stage = Literal["manual-only", "filter", "retrieve", "rerank", "select"]


@dataclass(frozen=True)
class Candidate:
    """A retrieved skill, with the part of the query that it matched and each stage's score."""

    id: str
    name: str
    selected: bool
    quality: float
    part: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Verdict:
    """What became of a named skill.

    Attributes:
        dropped_at: The stage that dropped it, or None if it was selected.
        overlaps: The id of the selected skill most like it, and `overlap` their similarity.
    """

    id: str
    dropped_at: Stage | None
    reason: str
    overlaps: str | None
    overlap: float | None


@dataclass(frozen=True)
class Explanation:
    """The query's parts, the candidates by quality, and the verdict on a named skill."""

    parts: list[str]
    candidates: list[Candidate]
    verdict: Verdict | None


def describe(ranking: Ranking, picked: list[int]) -> list[Candidate]:
    return [
        Candidate(
            skill.id,
            skill.name,
            selected=row in picked,
            quality=float(ranking.quality[row]),
            part=ranking.request.parts[ranking.matched_part[row]],
            scores={k: float(v[row]) for k, v in ranking.stages.items() if not np.isnan(v[row])},
        )
        for row, skill in enumerate(ranking.skills)
    ]


def judge_skill(
    skill: Skill,
    vector: Floats,
    passes_filter: bool,
    ranking: Ranking,
    picked: list[int],
    selector: Selector,
) -> Verdict:
    stage, reason = _fate(skill, passes_filter, ranking, picked)
    others = [row for row in picked if ranking.skills[row].id != skill.id]
    if not others:
        return Verdict(skill.id, stage, reason, None, None)
    vectors = np.vstack([vector, ranking.vectors[others]])
    likeness = selector.similarity(vectors, ranking.query_vector)[0, 1:]
    nearest = ranking.skills[others[likeness.argmax()]].id
    return Verdict(skill.id, stage, reason, nearest, float(likeness.max()))


def _fate(
    skill: Skill, passes_filter: bool, ranking: Ranking, picked: list[int]
) -> tuple[Stage | None, str]:
    if not skill.routed:
        return "manual-only", "It has disable-model-invocation, so it loads only when named."
    if not passes_filter:
        return "filter", "The filter hides it."
    ids = [candidate.id for candidate in ranking.skills]
    if skill.id not in ids:
        return "retrieve", f"It was not among the {len(ids)} candidates."
    row, k = ids.index(skill.id), len(picked)
    before = int((ranking.stages["retrieved"] > ranking.stages["retrieved"][row]).sum())
    ranks = f"It ranked {before + 1} after retrieval and {row + 1} after reranking"
    if row in picked:
        return None, f"{ranks}, and was selected."
    if row < k:
        return "select", f"{ranks}, but added too little to the skills already chosen."
    return "rerank" if before < k else "retrieve", f"{ranks}, and k is {k}."
