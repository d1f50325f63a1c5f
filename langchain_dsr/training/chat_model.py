"""A LangChain chat model in front of a policy, in training or from a checkpoint."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from langchain_dsr.agent.prompt import SKILL_TOOLS
from langchain_dsr.training.conversation import Conversation, forced_call


class PolicyChatModel(BaseChatModel):
    """Calls tools, whether or not the model's own chat template knows of them.

    Attributes:
        respond: Yields drafts of the reply to a conversation, each of which extends the text of
            the one before. The last is the reply.
        skill_tools: Offer the tools that search for and load skills. Training never does.
    """

    respond: Callable[[Conversation], Iterable[AIMessage]] = Field(exclude=True, repr=False)
    model: str = "policy"
    skill_tools: bool = False

    @property
    def _llm_type(self) -> str:
        return "dsr-policy"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """`tool_choice` is "auto", "none", "any" or a tool's name."""
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        (reply,) = deque(self._drafts(messages, stop or (), **kwargs), maxlen=1)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        sent, unsure = 0, max(map(len, stop or ()), default=0)  # it may be the start of a stop
        for reply in self._drafts(messages, stop or (), **kwargs):
            if (sure := len(reply.text) - unsure) > sent:
                yield ChatGenerationChunk(message=AIMessageChunk(content=reply.text[sent:sure]))
                sent = sure
        # Unquoted, the JSON of a broken call would be mended when the chunks are added up.
        broken = [call | {"args": json.dumps(call["args"])} for call in reply.invalid_tool_calls]
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content=reply.text[sent:],
                tool_calls=reply.tool_calls,
                invalid_tool_calls=broken,
                usage_metadata=reply.usage_metadata,
                response_metadata=reply.response_metadata,
                chunk_position="last",
            )
        )

    def _drafts(
        self,
        messages: list[BaseMessage],
        stop: Sequence[str],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: Any = None,
        **_: Any,
    ) -> Iterator[AIMessage]:
        choice = tool_choice["function"]["name"] if isinstance(tool_choice, dict) else tool_choice
        hidden = () if self.skill_tools else SKILL_TOOLS
        offered = {t["function"]["name"]: t for t in tools if t["function"]["name"] not in hidden}
        start = ""
        if choice == "none":
            offered = {}
        elif offered and choice not in (None, False, "auto"):
            candidates = [choice] if choice in offered else list(offered)
            start = forced_call(None if candidates[1:] else candidates[0])
        for draft in self.respond(Conversation(messages, list(offered.values()), start)):
            if found := [draft.text.index(text) for text in stop if text and text in draft.text]:
                draft.content = draft.text[: min(found)]
                draft.response_metadata["finish_reason"] = "stop"
                yield draft
                return
            yield draft
