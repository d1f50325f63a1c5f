"""The callback that records runs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent

from langchain_dsr.agent.prompt import SHOWING, LoadedSkill
from langchain_dsr.errors import DSRError
from langchain_dsr.traces import log
from langchain_dsr.traces.reader import add_reward, find_trace
from langchain_dsr.traces.redaction import redactor
from langchain_dsr.traces.run import RunWriter, messages_in
from langchain_dsr.traces.schema import Trace


@dataclass(frozen=True)
class _Span:
    """A graph, node, tool or model call under way, and what it inherits from its callers."""

    run: RunWriter
    skills: list[LoadedSkill] = field(default_factory=list)
    tool: str = ""


class TraceRecorder(GraphCallbackHandler):
    """Records each run of an agent or a graph, with its subagents, as a JSONL file.

        agent = agent.with_config(callbacks=[TraceRecorder("traces/")])

    A failure to record is logged and never stops the agent.

    Args:
        folder: Where the files go. Any number of processes may share it.
        reward: Scores each run that completes or fails. Return None to leave one unscored.
        redact: Credentials are masked unless this is False. A function masks more after that.
    """

    def __init__(
        self,
        folder: log.PathLike,
        *,
        reward: Callable[[Trace], float | None] | None = None,
        redact: bool | Callable[[str], str] = True,
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not os.access(self.folder, os.W_OK):
                raise PermissionError(0, "it is read-only")
        except OSError as error:
            raise DSRError(
                f"Traces cannot be written to {folder}: {error.strerror}. Pass a writable folder."
            ) from error
        self._score = reward
        self._redact = redact
        self._spans: dict[UUID, _Span] = {}

    def add_reward(self, run_id: str | UUID, reward: float) -> None:
        """Score a run by the `run_id` in its config. From 0.5 up it is a success."""
        add_reward(self.folder, run_id, reward)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **call: Any) -> None:
        span = self._open(run_id, inputs, call)
        if skills := _skills_in(inputs):
            self._spans[run_id] = replace(span, skills=skills)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **call: Any) -> None:
        span = self._open(run_id, input_str, call)
        self._spans[run_id] = replace(span, tool=(serialized or {}).get("name", "tool"))

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **call: Any) -> None:
        self._open(run_id, query, call)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **call: Any
    ) -> None:
        span = self._open(run_id, messages[0], call)
        metadata = call.get("metadata") or {}
        span.run.call_started(
            run_id,
            messages[0],
            SHOWING.get() or span.skills,
            (call.get("invocation_params") or {}).get("tools") or [],
            agent=span.tool and (metadata.get("lc_agent_name") or span.tool),
            purpose=metadata.get("lc_source") or "",
            model=metadata.get("ls_model_name") or "",
        )

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **call: Any) -> None:
        reply = next((reply for replies in response.generations for reply in replies), None)
        self._close(run_id, reply.message if isinstance(reply, ChatGeneration) else None)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **call: Any) -> None:
        self._close(run_id, outputs)

    def on_tool_end(self, output: Any, *, run_id: UUID, **call: Any) -> None:
        self._close(run_id, output)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **call: Any) -> None:
        self._close(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **call: Any) -> None:
        self._close(run_id, error=error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if event.run_id in self._spans:
            self._spans[event.run_id].run.paused = True

    def _open(self, run_id: UUID, inputs: Any, call: Mapping[str, Any]) -> _Span:
        """Join the caller's run, or begin one."""
        if parent := self._spans.get(call.get("parent_run_id") or run_id):
            return self._spans.setdefault(run_id, parent)
        extra = self._redact if callable(self._redact) else None
        run = RunWriter(self.folder, run_id, redactor(extra) if self._redact else None)
        span = self._spans[run_id] = _Span(run)
        run.start(inputs, (call.get("metadata") or {}).get("thread_id"), call.get("tags") or [])
        return span

    def _close(self, run_id: UUID, output: Any = None, error: BaseException | None = None) -> None:
        if (span := self._spans.pop(run_id, None)) is None:
            return
        run = span.run
        if result := error or (output if isinstance(output, BaseMessage) else None):
            run.call_ended(run_id, result)
        if span.tool:
            run.note_results(messages_in(output))
        if run.id != str(run_id):
            return
        # A cancelled run does not close what it had open.
        for orphan, other in self._spans.copy().items():
            if other.run is run:
                self._spans.pop(orphan, None)
        if run.end(output, error) != "interrupted" and self._score:
            reward = self._score(find_trace(self.folder, run.id))
            if reward is not None:
                self.add_reward(run.id, reward)


def _skills_in(state: Any) -> list[LoadedSkill]:
    """What a `SkillLoaderNode` put in a node's input."""
    skills = state.get("skills") if isinstance(state, Mapping) else getattr(state, "skills", None)
    keys = LoadedSkill.__required_keys__
    ours = isinstance(skills, list) and all(
        isinstance(s, dict) and s.keys() >= keys for s in skills
    )
    return cast(list[LoadedSkill], skills) if ours else []
