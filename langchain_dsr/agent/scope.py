"""What one request may see and must have, read from its config."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import Runtime, get_runtime

from langchain_dsr.agent.conversation import latest_key
from langchain_dsr.agent.state import recall
from langchain_dsr.errors import DSRError
from langchain_dsr.library import Filter, compile_filter

FilterSource = Filter | Callable[[Runtime[Any]], Filter | None] | None


@dataclass(frozen=True)
class Scope:
    """The one filter for routing, pins and tools. LangGraph hands the config on to subagents.

    Attributes:
        delegated: The agent runs inside another's tool, so a model wrote its "user" messages.
        narrowed: The request brought a filter of its own.
    """

    filter: Filter | None
    pins: tuple[str, ...]
    delegated: bool
    narrowed: bool


def current_scope(own: FilterSource) -> Scope:
    """Join the loader's own filter with `skill_filter` and `pinned_skills` from the config."""
    configurable = _configurable()
    requested = configurable.get("skill_filter")
    sources = own(get_runtime()) if callable(own) else own, requested
    filters = [source for source in sources if source is not None]
    joined = {"$and": filters} if filters else None
    compile_filter(joined)  # a bad filter is the caller's to fix, not a failure of routing
    callers = configurable.get("checkpoint_ns", "").split("|")[:-1]
    delegated = any(caller.startswith("tools:") for caller in callers)
    pins = as_names(configurable.get("pinned_skills"))
    return Scope(joined, pins, delegated, narrowed=requested is not None)


def refuse_lost_filter(state: Mapping[str, Any], messages: Sequence[Any]) -> None:
    """LangGraph forgets the config at an interrupt, which would show a resumed run every tenant."""
    stored = recall(state)
    is_lost = stored.get("narrowed") and _configurable().get("skill_filter") is None
    if is_lost and latest_key(messages) in (stored["seen"], None):
        raise DSRError(
            "This request began with a skill_filter, and is resumed without one. "
            "Resume it with the same skill_filter, or with {} to lift it."
        )


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several."""
    names = [given] if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise DSRError(f"Pinned skills are a list of names or ids, not {given!r}.")
    return tuple(names)


def _configurable() -> dict[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})
