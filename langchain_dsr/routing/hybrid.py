"""The default ranker: retrieve by meaning and by words, then rerank by closer reading."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from langchain_dsr.errors import DSRError
from langchain_dsr.index.staging import skill_text
from langchain_dsr.index.terms import non_latin_share, split_terms
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.coverage import lift_unmet_steps
from langchain_dsr.routing.query import is_one_sentence, split_query
from langchain_dsr.routing.ranking import Ranking, Search
from langchain_dsr.routing.request import Request
from langchain_dsr.routing.scoring import Weights, weigh
from langchain_dsr.routing.shortlist import shortlist
from langchain_dsr.selection.kernels import Floats

_RERANKED_CHARACTERS = 240  # the name and description carry what a small reranker can use
_SURE_WORDS = 1.5  # from this `words` score on, no small model has improved on the order


@dataclass(frozen=True)
class HybridRanker:
    """Retrieves by embeddings and BM25; reranks by phrases and a model.

    Attributes:
        reranker: It reads the first `reranked` candidates.
        reranker_weight: Its share in their order, from 0 to 1. Raise it for a strong model.
        only_in_doubt: For a small English model. It reads only where the request is in Latin
            script, and shares few words with any skill.
        candidates: M, how many skills are retrieved.
    """

    reranker: Reranker | None = None
    reranker_weight: float = 0.2
    reranked: int = 20
    only_in_doubt: bool = False
    candidates: int = 80
    weights: Weights = field(default_factory=Weights)

    def __post_init__(self) -> None:
        if not 0 <= self.reranker_weight <= 1:
            raise DSRError(f"reranker_weight must be from 0 to 1, not {self.reranker_weight}.")

    def split(self, query: str) -> list[str]:
        return split_query(query)

    def retrieve(self, search: Search, request: Request, k: int) -> Ranking:
        count = max(self.candidates, k)
        rows, retrieved, evidence = shortlist(search, request, count, self.weights)
        log_odds, votes, words = weigh(evidence, self.weights)
        if len(votes) > 1 and request.is_long:
            votes[0] = -np.inf
        part = votes.argmax(axis=0)
        at_part = part, np.arange(len(rows))
        stages = {
            "embedding": evidence.meaning[at_part],
            "words": words[at_part],
            "retrieved": retrieved,
            "phrases": np.asarray(evidence.phrases)[at_part],
        }
        view, quality = search.view, _quality(log_odds)
        skills, vectors = view.skills(search.db, rows), view.vectors[rows]
        ranking = Ranking(request, view.center, skills, quality, vectors, part, stages)
        return ranking.rescored(quality)

    def pairs(self, ranking: Ranking) -> list[tuple[str, str]]:
        """Each candidate with the part that it matched, and then with a short request's whole."""
        if self.only_in_doubt and not _is_paraphrase(ranking):
            return []
        parts, limit = ranking.request.parts, _RERANKED_CHARACTERS
        texts = [skill_text(skill, limit)[:limit] for skill in ranking.skills[: self.reranked]]
        pairs = [(parts[part], t) for part, t in zip(ranking.matched_part, texts, strict=False)]
        return pairs + [(parts[0], text) for text in texts if not ranking.request.is_long]

    def rerank(self, ranking: Ranking, logits: Sequence[float]) -> Ranking:
        log_odds, read = 2 * np.log(ranking.quality), np.full(len(ranking.skills), np.nan)
        ours = log_odds[: self.reranked]
        theirs = read[: len(ours)] = np.reshape(logits, (-1, len(ours))).mean(axis=0)
        # Rerankers score on any scale, so theirs is stretched to ours.
        stretched = ours.mean() + (theirs - theirs.mean()) * ours.std() / max(theirs.std(), 1e-6)
        log_odds[: len(ours)] += self.reranker_weight * (stretched - ours)
        return ranking.rescored(_quality(log_odds), reranker=read)

    def cover(self, ranking: Ranking) -> Ranking:
        """Separate sentences have say enough; the steps of one sentence need a lift."""
        return lift_unmet_steps(ranking) if is_one_sentence(ranking.request.parts[0]) else ranking


def _is_paraphrase(ranking: Ranking) -> bool:
    few_words = ranking.stages["words"].max() < _SURE_WORDS
    return few_words and non_latin_share(split_terms(ranking.request.parts[0])) < 0.5


def _quality(log_odds: Floats) -> Floats:
    """The root of the odds against the best, since the DPP squares it."""
    return np.exp(np.maximum(log_odds - log_odds.max(), -600) / 2)
