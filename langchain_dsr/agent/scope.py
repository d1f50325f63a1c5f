"""What one request may see and must have, read from its config."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import Runtime, get_runtime

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Filter, compile_filter

FilterSource = Filter | Callable[[Runtime[Any]], Filter | None] | None


@dataclass(frozen=True)
class Scope:
    """The one filter for routing, pins and tools. LangGraph hands the config on to subagents.

    Attributes:
        delegated: The agent runs inside another's tool, so a model wrote its "user" messages.
    """

    filter: Filter | None
    pins: tuple[str, ...]
    delegated: bool


def current_scope(own: FilterSource) -> Scope:
    """Join the loader's own filter with `skill_filter` and `pinned_skills` from the config."""
    configurable = (var_child_runnable_config.get() or {}).get("configurable", {})
    sources = own(get_runtime()) if callable(own) else own, configurable.get("skill_filter")
    filters = [source for source in sources if source is not None]
    joined = {"$and": filters} if filters else None
    compile_filter(joined)  # a bad filter is the caller's to fix, not a failure of routing
    callers = configurable.get("checkpoint_ns", "").split("|")[:-1]
    delegated = any(caller.startswith("tools:") for caller in callers)
    return Scope(joined, as_names(configurable.get("pinned_skills")), delegated)


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several."""
    names = [given] if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise DSRError(f"Pinned skills are a list of names or ids, not {given!r}.")
    return tuple(names)
