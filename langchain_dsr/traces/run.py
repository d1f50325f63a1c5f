"""Write down one run as it happens."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from langchain_dsr.agent.conversation import from_user, text_of
from langchain_dsr.agent.prompt import LoadedSkill
from langchain_dsr.traces import log
from langchain_dsr.traces.messages import Message
from langchain_dsr.traces.redaction import redact_record
from langchain_dsr.traces.schema import (
    ModelCall,
    Outcome,
    Record,
    RunEnd,
    RunStart,
    SkillUse,
    ToolResult,
    Usage,
)
from langchain_dsr.traces.separation import separate


class RunWriter:
    """Appends each record as soon as it is known, so that a killed run keeps what it did.

    Attributes:
        paused: The graph stopped to wait for a person.
    """

    def __init__(self, folder: Path, run_id: UUID, clean: Callable[[str], str] | None) -> None:
        self.id = str(run_id)
        self.paused = False
        self._file = log.run_file(folder, self.id)
        self._clean = clean
        self._steps = itertools.count()
        self._open_calls: dict[UUID, tuple[ModelCall, float]] = {}
        self._awaited: dict[str, int] = {}  # a tool call's id, and the step that made it
        self._last_reply = ""

    def start(self, inputs: Any, thread_id: Any, tags: list[str]) -> None:
        """The run begins."""
        asked = (text_of(message) for _, message in from_user(messages_in(inputs)))
        thread = None if thread_id is None else str(thread_id)
        self._write(RunStart(run_id=self.id, task=next(asked, ""), thread_id=thread, tags=tags))

    def call_started(
        self,
        call_id: UUID,
        prompt: list[BaseMessage],
        skills: list[LoadedSkill],
        tools: Iterable[Any],
        **labels: str,
    ) -> None:
        """A model is called."""
        self.note_results(prompt)
        messages, shown, place = separate(list(map(Message.from_langchain, prompt)), skills)
        if place and self._clean:  # masking moves what follows it
            place.offset = len(self._clean(messages[place.message].content[: place.offset]))
        call = ModelCall(
            run_id=self.id,
            step=next(self._steps),
            messages=messages,
            skills=[SkillUse(**skill) for skill in shown],
            skills_at=place,
            tools=list(map(_tool_schema, tools)),
            **labels,
        )
        self._open_calls[call_id] = call, time.perf_counter()

    def call_ended(self, call_id: UUID, result: BaseMessage | BaseException) -> None:
        """It replied or raised."""
        if call_id not in self._open_calls:
            return
        call, began = self._open_calls.pop(call_id)
        call.seconds = round(time.perf_counter() - began, 4)
        if isinstance(result, BaseException):
            call.error = _describe(result)
        else:
            call.reply = Message.from_langchain(result)
            if isinstance(result, AIMessage) and result.usage_metadata:
                call.usage = Usage.model_validate(result.usage_metadata)
            self._awaited.update({asked.id: call.step for asked in call.reply.tool_calls})
            if not (call.agent or call.purpose):
                self._last_reply = call.reply.content
        self._write(call)

    def note_results(self, messages: list[BaseMessage]) -> None:
        """Record the answers to this run's tool calls, whichever node or middleware gave them."""
        for message in reversed(messages):
            if isinstance(message, ToolMessage):
                step = self._awaited.pop(message.tool_call_id, None)
                if step is not None:
                    result = Message.from_langchain(message)
                    self._write(ToolResult(run_id=self.id, step=step, message=result))

    def end(self, outputs: Any, error: BaseException | None) -> Outcome:
        """The run is over."""
        if isinstance(error, GraphBubbleUp):  # how a subgraph hands off or pauses: no failure
            self.paused = not isinstance(error, ParentCommand)
            outputs, error = None if self.paused else error.args[0], None
        final = messages_in(outputs)
        self.note_results(final)
        output = final[-1].text if final and final[-1].type != "human" else self._last_reply
        for call_id in list(self._open_calls):
            self.call_ended(call_id, error or InterruptedError("the run ended first"))
        outcome: Outcome = "failed" if error else "completed"
        if self.paused or (error and not isinstance(error, Exception)):  # Ctrl-C, a cancelled task
            outcome = "interrupted"
        cause = _describe(error) if error else None
        self._write(RunEnd(run_id=self.id, outcome=outcome, output=output, error=cause))
        return outcome

    def _write(self, record: Record) -> None:
        log.append(self._file, record, self._redact)

    def _redact(self, data: dict[str, Any]) -> Any:
        return redact_record(data, self._clean) if self._clean else data


def messages_in(value: Any) -> list[BaseMessage]:
    """The messages in a graph's input or output, whatever form they were given in."""
    value = value.update if isinstance(value, Command) else value
    found: Any = (
        value.get("messages") if isinstance(value, Mapping) else getattr(value, "messages", value)
    )
    with suppress(ValueError, NotImplementedError, TypeError, KeyError):
        return convert_to_messages(found if isinstance(found, list) else [found])
    return []


def _tool_schema(tool: Any) -> dict[str, Any]:
    with suppress(ValueError):
        return convert_to_openai_tool(tool)
    return dict(tool) if isinstance(tool, Mapping) else {"name": str(tool)}  # a provider's own


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
