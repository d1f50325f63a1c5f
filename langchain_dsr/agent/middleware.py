"""Skills for create_agent and deepagents."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from langchain.agents.middleware.types import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelCallResult,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import SystemMessage
from langgraph.runtime import Runtime
from langgraph.types import Command, TracePolicy, omit_payload

from langchain_dsr.agent.deep import SLOT_NAME, in_skills_slot
from langchain_dsr.agent.loader import Loaded, LoaderOptions, SkillLoader
from langchain_dsr.agent.prompt import SEPARATOR, format_skills, showing
from langchain_dsr.agent.scope import begin_run, refuse_lost_filter
from langchain_dsr.agent.state import MiddlewareState, recall
from langchain_dsr.agent.tools import skill_tools

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever

T = TypeVar("T")


class DSRMiddleware(AgentMiddleware[MiddlewareState, Any, Any]):
    """Puts the skills that suit the conversation in the system prompt, within a token budget.

    It also gives the agent tools to search for skills, load one and read its files.

    Args:
        retriever: The library to load from. Its `k` is the most skills that are routed.
        **options: See `LoaderOptions`. Pass `tools=False` for a model that cannot call tools.
    """

    state_schema = MiddlewareState
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return object.__new__(in_skills_slot(cls))

    def __init__(self, retriever: DSRRetriever, **options: Unpack[LoaderOptions]) -> None:
        self._loader = SkillLoader(retriever, **options)
        self.tools = skill_tools(self._loader) if self._loader.budget.tools else []

    @property
    def name(self) -> str:
        """The name by which deepagents lets it replace its own catalog of skills."""
        return SLOT_NAME

    def before_agent(self, state: MiddlewareState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Store that the request has a filter now: a model call that fails stores nothing."""
        stored = recall(state)
        noted = begin_run(stored, state["messages"])
        return None if noted == stored else {"skill_set": noted}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelCallResult[Any]:
        """Call the model with its skills."""
        loaded = self._load(request)
        with showing(loaded.skills):
            return _remember(handler(_with_skills(request, loaded)), request, loaded)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelCallResult[Any]:
        """The same, with routing and file reads off the event loop."""
        loaded = await asyncio.to_thread(self._load, request)
        with showing(loaded.skills):
            return _remember(await handler(_with_skills(request, loaded)), request, loaded)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., T]) -> T:
        """A resume begins with a tool, which may be a subagent that would route unfiltered."""
        refuse_lost_filter(recall(request.state))
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[T]]
    ) -> T:
        """The same, for an async tool."""
        return await self.wrap_tool_call(request, handler)

    def _load(self, request: ModelRequest[Any]) -> Loaded:
        # The state's messages, because other middleware may have trimmed the request's.
        return self._loader.load(request.state, request.state["messages"])


def _with_skills(request: ModelRequest[Any], loaded: Loaded) -> ModelRequest[Any]:
    """Skills go last, so that all before them stays cached when they change."""
    if not (text := format_skills(loaded.skills)):
        return request
    system = request.system_message or SystemMessage("")
    if system.content:
        text = SEPARATOR + text
    if isinstance(system.content, str):
        content: str | list[Any] = system.content + text
    else:
        content = [*system.content, {"type": "text", "text": text}]
    return request.override(system_message=system.model_copy(update={"content": content}))


def _remember(
    response: ModelResponse[Any], request: ModelRequest[Any], loaded: Loaded
) -> ModelCallResult[Any]:
    if loaded.working_set == request.state.get("skill_set"):
        return response
    return ExtendedModelResponse(response, Command(update={"skill_set": loaded.working_set}))
