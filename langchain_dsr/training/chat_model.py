"""A LangChain chat model in front of a policy, in training or from a checkpoint."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from langchain_dsr.agent.prompt import SKILL_TOOLS
from langchain_dsr.training.conversation import Conversation, forced_call


class PolicyChatModel(BaseChatModel):
    """Calls tools, whether or not the model's own chat template knows of them.

    Attributes:
        respond: Writes the reply to a conversation.
        skill_tools: Offer the tools that search for and load skills. Training never does.
    """

    respond: Callable[[Conversation], AIMessage] = Field(exclude=True, repr=False)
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
        *,
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        choice = tool_choice["function"]["name"] if isinstance(tool_choice, dict) else tool_choice
        hidden = () if self.skill_tools else SKILL_TOOLS
        offered = {t["function"]["name"]: t for t in tools if t["function"]["name"] not in hidden}
        start = ""
        if choice == "none":
            offered = {}
        elif offered and choice not in (None, False, "auto"):
            candidates = [choice] if choice in offered else list(offered)
            start = forced_call(None if candidates[1:] else candidates[0])
        reply = self.respond(Conversation(messages, list(offered.values()), start))
        for text in filter(None, stop or ()):
            reply.content = reply.text.partition(text)[0]
        return ChatResult(generations=[ChatGeneration(message=reply)])
