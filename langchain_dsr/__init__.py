"""Route, load and internalize agent skills with LangChain and LangGraph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_dsr.agent import DSRMiddleware, SkillLoaderNode, SkillState, format_skills
    from langchain_dsr.compressor import DSRCompressor
    from langchain_dsr.errors import DSRError
    from langchain_dsr.library import Skill, bundled_skills, load_library
    from langchain_dsr.models.causal import CausalReranker
    from langchain_dsr.models.cross_encoder import CrossEncoderReranker
    from langchain_dsr.models.embeddings import TransformerEmbeddings
    from langchain_dsr.retriever import DSRRetriever
    from langchain_dsr.traces import TraceRecorder
    from langchain_dsr.training import Skill0Config, Skill0Trainer

# Each loads on first use, so that importing the package costs nothing.
_HOMES = {
    "agent": ("DSRMiddleware", "SkillLoaderNode", "SkillState", "format_skills"),
    "compressor": ("DSRCompressor",),
    "errors": ("DSRError",),
    "library": ("Skill", "bundled_skills", "load_library"),
    "models.causal": ("CausalReranker",),
    "models.cross_encoder": ("CrossEncoderReranker",),
    "models.embeddings": ("TransformerEmbeddings",),
    "retriever": ("DSRRetriever",),
    "traces": ("TraceRecorder",),
    "training": ("Skill0Config", "Skill0Trainer"),
}

__all__ = [
    "CausalReranker",
    "CrossEncoderReranker",
    "DSRCompressor",
    "DSRError",
    "DSRMiddleware",
    "DSRRetriever",
    "Skill",
    "Skill0Config",
    "Skill0Trainer",
    "SkillLoaderNode",
    "SkillState",
    "TraceRecorder",
    "TransformerEmbeddings",
    "bundled_skills",
    "format_skills",
    "load_library",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
