"""Named choices of models and ranker."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.models.bi_encoder import BiEncoderReranker
from langchain_dsr.models.embeddings import TransformerEmbeddings
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.hybrid import HybridRanker
from langchain_dsr.routing.pointwise import PointwiseRanker

PresetName = Literal["default", "fast", "paper"]


@dataclass(frozen=True)
class Preset:
    """An embedder, a ranker, and how to load its reranker on a device."""

    embeddings: TransformerEmbeddings
    ranker: HybridRanker | PointwiseRanker
    load_reranker: Callable[[str | None], Reranker | None]
    reranks_any_embedder: bool = True

    def embedder(self, name: str | Path | None, device: str | None) -> TransformerEmbeddings:
        """The preset's embedder, or another model with the same input format."""
        if name and Path(name).is_dir():
            name = Path(name).resolve()  # one folder, however it is spelled
        return replace(self.embeddings, name=str(name or self.embeddings.name), device=device)


def _skill_router(device: str | None) -> Reranker:
    from langchain_dsr.models.causal import CausalReranker  # imports torch

    return CausalReranker(device=device)


PRESETS: dict[str, Preset] = {
    "default": Preset(
        TransformerEmbeddings("ibm-granite/granite-embedding-small-english-r2", max_tokens=96),
        HybridRanker(reranker_weight=0.4, only_in_doubt=True),
        lambda device: BiEncoderReranker(device=device),
        reranks_any_embedder=False,  # it would only add noise to a stronger or multilingual one
    ),
    "fast": Preset(
        TransformerEmbeddings("sentence-transformers/all-MiniLM-L6-v2", max_tokens=48),
        HybridRanker(),
        lambda device: None,
    ),
    "paper": Preset(
        TransformerEmbeddings(
            "pipizhao/SkillRouter-Embedding-0.6B",
            max_tokens=4096,
            max_query_tokens=4096,
            query_prefix="Instruct: Given a coding task description, retrieve the most relevant "
            "skill document that would help an agent complete the task\nQuery:",
            max_query_characters=2000,
            pooling="last",
        ),
        PointwiseRanker(),
        _skill_router,
    ),
}


def get_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise DSRError(
            f"Unknown preset {name!r}.{suggest(str(name), PRESETS)} "
            f"Use one of: {', '.join(PRESETS)}."
        )
    return PRESETS[name]
