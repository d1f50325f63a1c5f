"""Skills for any StateGraph."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import BaseTool

from langchain_dsr.agent.loader import LoaderOptions, SkillLoader
from langchain_dsr.agent.state import as_mapping
from langchain_dsr.agent.tools import skill_tools
from langchain_dsr.errors import DSRError

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever


class SkillLoaderNode:
    """A node that keeps `state["skills"]` suited to the conversation, within a token budget.

    Build the graph on `SkillState`, run this node before the model, and put
    `format_skills(state)` in the prompt. LangGraph runs it off the event loop in async graphs.

    Args:
        retriever: The library to load from. Its `k` is the most skills that are routed.
        request: Reads the request from the state, for a graph that keeps no `messages`.
        **options: See `LoaderOptions`. Pass `tools=True` if you bind `tools` to the model.
    """

    def __init__(
        self,
        retriever: DSRRetriever,
        *,
        request: Callable[[Any], str] | None = None,
        **options: Unpack[LoaderOptions],
    ) -> None:
        self._loader = SkillLoader(retriever, **LoaderOptions(tools=False) | options)
        self._request = request

    @cached_property
    def tools(self) -> list[BaseTool]:
        """Search, load and read, for a `ToolNode` that leads back to this node."""
        if not self._loader.budget.tools:
            raise DSRError("This node tells the model of no tools. Build it with tools=True.")
        return skill_tools(self._loader)

    def __call__(self, state: Any) -> dict[str, Any]:
        """Return the update to the state."""
        values = as_mapping(state)
        messages = values.get("messages")
        if isinstance(messages, str | BaseMessage):  # no reducer has made a list of it
            messages = [messages]
        if self._request:  # it takes the place of the user's messages; tool results still count
            others = [m for m in messages or () if not isinstance(m, HumanMessage)]
            messages = [*others, HumanMessage(self._request(state))]
        if messages is None:
            raise DSRError(
                "The state has no messages to route on. Build the graph on SkillState, "
                "or pass request=lambda state: state['task'] to SkillLoaderNode."
            )
        skills, working_set = self._loader.load(values, messages)
        return {"skills": skills, "skill_set": working_set}
