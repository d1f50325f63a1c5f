"""The user's own LangGraph agent as an environment, with the policy as its chat model."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable

from langchain_dsr.agent.prompt import CLOSING, OPENING, SEPARATOR, SKILL_TOOLS
from langchain_dsr.traces.schema import PASS_MARK
from langchain_dsr.training.chat_model import PolicyChatModel
from langchain_dsr.training.conversation import Conversation, read_reply
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.tasks import Task

# No skill can close the wrapper, so the first closing tag is the real one.
_SKILLS = re.compile(f"(?:{SEPARATOR})?{re.escape(OPENING)}.*?{re.escape(CLOSING)}", re.DOTALL)


class _Abandoned(BaseException):
    """Unwinds an agent whose episode is over. No retry or fallback middleware catches it."""


class AgentEnvironment:
    """Runs an agent on a thread, and makes each of its model calls a step. Its tools really run.

    Skills that the agent loads itself are taken out of its prompts, because the curriculum
    decides which are shown.

    Args:
        build: Makes the agent around a chat model: `lambda model: create_agent(model, tools)`.
        reward: Scores a task and the agent's final state. From 0.5 up it is a success.
    """

    def __init__(
        self,
        build: Callable[[BaseChatModel], Runnable[Any, Any]],
        reward: Callable[[Task, Any], float],
    ) -> None:
        self._build = build
        self._reward = reward
        self._steps: SimpleQueue[Step | Exception] = SimpleQueue()
        self._replies: SimpleQueue[AIMessage | None] = SimpleQueue()
        self._one_call_at_a_time = Lock()  # parallel subagents take turns
        self._offered: set[str] = set()
        self._thread: Thread | None = None

    def reset(self, task: Task) -> Step:
        """Invoke the agent on the instruction, or on `task.data["input"]` if there is one."""
        agent = self._build(PolicyChatModel(respond=self._respond))
        self._thread = Thread(target=self._run, args=(agent, task), daemon=True)
        self._thread.start()
        return self._next()

    def step(self, action: str) -> Step:
        """Hand the reply to the agent, and let it run until it asks again or ends."""
        reply = read_reply(action)
        called = {call["name"] for call in reply.tool_calls}
        valid = called <= self._offered and not reply.invalid_tool_calls
        reply.tool_calls = [call for call in reply.tool_calls if call["name"] not in SKILL_TOOLS]
        self._replies.put(reply)
        return self._next()._replace(valid=valid)

    def close(self) -> None:
        """Stop the agent if it is still waiting for a reply."""
        self._replies.put(None)
        if self._thread:
            self._thread.join(timeout=5)

    def _next(self) -> Step:
        step = self._steps.get()
        if isinstance(step, Exception):
            raise step
        return step

    def _run(self, agent: Runnable[Any, Any], task: Task) -> None:
        given = task.data.get("input", {"messages": [HumanMessage(task.instruction)]})
        with suppress(_Abandoned):
            try:
                state = agent.invoke(given, {"configurable": {"thread_id": str(uuid4())}})
                reward = float(self._reward(task, state))
                self._steps.put(Step(reward=reward, done=True, success=reward >= PASS_MARK))
            except (Exception, SystemExit) as error:
                self._steps.put(error if isinstance(error, Exception) else RuntimeError(error))

    def _respond(self, conversation: Conversation) -> list[AIMessage]:
        with self._one_call_at_a_time:
            self._offered = {tool["function"]["name"] for tool in conversation.tools}
            messages = [_without_skills(message) for message in conversation.messages]
            self._steps.put(Step(replace(conversation, messages=messages)))
            if (reply := self._replies.get()) is None:
                self._replies.put(None)  # for any other call that is waiting
                raise _Abandoned
            return [reply]


def _without_skills(message: BaseMessage) -> BaseMessage:
    if OPENING not in message.text:
        return message
    return message.model_copy(update={"content": _SKILLS.sub("", message.text)})
