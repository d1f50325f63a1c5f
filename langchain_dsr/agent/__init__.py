"""Load: keep the right skills in an agent's prompt, within a token budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from langchain_dsr.agent.manifest import InternalizedSkill, SkillManifest
from langchain_dsr.agent.prompt import LoadedSkill, format_skills

if TYPE_CHECKING:
    from langchain_dsr.agent.middleware import DSRMiddleware
    from langchain_dsr.agent.node import SkillLoaderNode
    from langchain_dsr.agent.state import SkillState

__all__ = [
    "DSRMiddleware",
    "InternalizedSkill",
    "LoadedSkill",
    "SkillLoaderNode",
    "SkillManifest",
    "SkillState",
    "format_skills",
]

# LangGraph takes a second to import, which reading traces need not pay.
_LAZY = {"DSRMiddleware": "middleware", "SkillLoaderNode": "node", "SkillState": "state"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
