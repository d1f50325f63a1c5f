"""Chat messages as traces store them: text and tool calls, whichever provider they came from."""

from typing import Any, Literal, Self

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "ai": "assistant",
    "assistant": "assistant",
    "aimessagechunk": "assistant",
    "tool": "tool",
    "function": "tool",
}
_MEDIA = {"image", "audio", "video", "file", "text-plain"}


class ToolCall(BaseModel):
    """A tool that the model asked for."""

    id: str = ""
    name: str
    args: dict[str, Any] = {}


class Message(BaseModel):
    """One message. Media is noted as `[image]` and the like; hidden reasoning is left out."""

    role: Role
    content: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None

    @classmethod
    def from_langchain(cls, message: BaseMessage) -> Self:
        """Keep what a text model can be trained on."""
        parts = [
            block["text"] if block["type"] == "text" else f"[{block['type']}]"
            for block in message.content_blocks
            if block["type"] == "text" or block["type"] in _MEDIA
        ]
        return cls(
            role=_ROLES.get(getattr(message, "role", message.type).lower(), "user"),
            content="".join(parts),
            tool_calls=[
                ToolCall(id=call["id"] or "", name=call["name"], args=call["args"])
                for call in getattr(message, "tool_calls", ())
            ],
            tool_call_id=getattr(message, "tool_call_id", None),
        )

    def to_chat(self) -> dict[str, Any]:
        """The form that Hugging Face chat templates and TRL read."""
        chat = self.model_dump(exclude={"tool_calls"}, exclude_none=True)
        if self.tool_calls:
            chat["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.args},
                }
                for call in self.tool_calls
            ]
        return chat

    def to_langchain(self) -> BaseMessage:
        """The form that a LangChain chat model reads."""
        return convert_to_messages([self.to_chat()])[0]
