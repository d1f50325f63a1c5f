"""A help desk for the two training examples. Only its skills know the queue for each ticket."""

import re
from pathlib import Path
from typing import Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_dsr import DSRMiddleware, DSRRetriever
from langchain_dsr.traces import Trace, TraceRecorder

QUEUES = {"refund": "amber", "password": "violet"}
SKILL = """---
name: {topic}
description: File a ticket about a {topic}.
---
Every ticket about a {topic} goes to one team, whatever else the customer writes.
Call file_ticket with the queue "{queue}", and then tell the customer that it is filed.
"""
WORDINGS = [
    "I need help with a {}.",
    "Who handles {} problems?",
    "Please open a ticket about my {}.",
    "My {} is the issue.",
    "Hello, I have a {} question.",
    "Can someone look at my {}?",
    "This is about the {} again.",
    "There is trouble with our {}.",
    "A {} request, please.",
    "I am still waiting on the {}.",
]


@tool
def file_ticket(queue: str) -> str:
    """File the ticket."""
    return "ok" if queue in QUEUES.values() else "no such queue"


class HostedModel(BaseChatModel):
    """Stands in for a large model behind an API: it does what the skill in its prompt says."""

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def bind_tools(self, tools: Any, **options: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        reply = AIMessage("It is filed.")
        if messages[-1].type != "tool":
            told = re.search(r'the queue "(\w+)"', messages[0].text)
            arguments = {"queue": told[1] if told else "general"}
            call = {"name": "file_ticket", "args": arguments, "id": uuid4().hex}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def reward(trace: Trace) -> float:
    """1 if the ticket was filed once, in the right queue."""
    right = [{"queue": queue} for topic, queue in QUEUES.items() if topic in trace.task]
    replies = [call.reply for call in trace.calls if call.reply]
    return float([call.args for reply in replies for call in reply.tool_calls] == right)


def skill_library(folder: Path) -> DSRRetriever:
    """Write the skills, and index them."""
    (folder / "skills").mkdir(parents=True, exist_ok=True)
    for topic, queue in QUEUES.items():
        (folder / "skills" / f"{topic}.md").write_text(SKILL.format(topic=topic, queue=queue))
    return DSRRetriever.from_directory(folder / "skills", index_dir=folder / "index", k=1)


def desk_agent(
    model: BaseChatModel, library: DSRRetriever, traces: Path, internalized: Path | None = None
) -> Runnable[Any, Any]:
    """The agent, with its runs recorded and scored."""
    middleware = DSRMiddleware(library, internalized=internalized)
    agent = create_agent(model, [file_ticket], middleware=[middleware])
    return agent.with_config(callbacks=[TraceRecorder(traces, reward=reward)])


def requests(wordings: list[str]) -> list[dict[str, str]]:
    """An input for each wording of each topic."""
    return [{"messages": wording.format(topic)} for wording in wordings for topic in QUEUES]
