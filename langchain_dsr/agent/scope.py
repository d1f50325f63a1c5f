"""What one request may see and must have, read from its config."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import Runtime, get_runtime

from langchain_dsr.agent.conversation import latest_key
from langchain_dsr.agent.state import WorkingSet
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
    configurable = _configurable()
    sources = own(get_runtime()) if callable(own) else own, _requested_filter()
    filters = [source for source in sources if source is not None]
    joined = {"$and": filters} if filters else None
    compile_filter(joined)  # a bad filter is the caller's to fix, not a failure of routing
    callers = configurable.get("checkpoint_ns", "").split("|")[:-1]
    delegated = any(caller.startswith("tools:") for caller in callers)
    pins = as_names(configurable.get("pinned_skills"))
    return Scope(joined, pins, delegated)


def begin_run(stored: WorkingSet, messages: Sequence[Any]) -> WorkingSet:
    """A run that starts with a new request is free to have no `skill_filter`."""
    is_new = latest_key(messages) not in (stored["filtered"], None)
    return note_filter(stored | {"filtered": None} if is_new else stored, messages)


def note_filter(stored: WorkingSet, messages: Sequence[Any]) -> WorkingSet:
    """Remember which request came with a `skill_filter`, and refuse to go on without one."""
    refuse_lost_filter(stored)
    if not _requested_filter():
        return stored | {"filtered": None}
    return stored | {"filtered": latest_key(messages) or stored["filtered"] or ""}


def refuse_lost_filter(stored: WorkingSet) -> None:
    """LangGraph forgets the config when a run stops, which would show its resume every tenant."""
    if stored["filtered"] is not None and _requested_filter() is None:
        raise DSRError(
            "This thread had a skill_filter, and is continued without one. "
            "Call again with the same skill_filter, or with {} to lift it."
        )


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several."""
    names = [given] if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise DSRError(f"Pinned skills are a list of names or ids, not {given!r}.")
    return tuple(names)


def _requested_filter() -> Filter | None:
    return _configurable().get("skill_filter")


def _configurable() -> dict[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})
