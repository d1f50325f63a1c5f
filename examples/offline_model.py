"""A stand-in chat model, so that the agent examples run without an API key.

Give an example a model's name to use that instead: `python examples/create_agent.py openai:gpt-5`.
"""

import re
import sys
from typing import Any, Self
from uuid import uuid4

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class OfflineModel(BaseChatModel):
    """Says which skills it was given. It answers the requests in `calls` with a tool call first."""

    calls: dict[str, tuple[str, dict[str, Any]]]

    @property
    def _llm_type(self) -> str:
        return "offline"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        last = messages[-1]
        if last.text in self.calls:
            name, arguments = self.calls[last.text]
            reply = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid4().hex}])
        else:
            skills = re.findall(r'<skill id="([^"]+)"', messages[0].text)
            heard = f" The tool said: {last.text}" if last.type == "tool" else ""
            reply = AIMessage(f"I have {', '.join(skills) or 'no skills'}.{heard}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def chat_model(calls: dict[str, tuple[str, dict[str, Any]]] | None = None) -> BaseChatModel:
    """The model named on the command line, or else the stand-in."""
    return init_chat_model(sys.argv[1]) if sys.argv[1:] else OfflineModel(calls=calls or {})
