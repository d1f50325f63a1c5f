"""Chat messages as traces store them: text and tool calls, whichever provider they came from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel

if TYPE_CHECKING:  # LangChain is slow to import, and reading traces needs none of it
    from langchain_core.messages import BaseMessage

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
        fields, content = vars(message), message.content  # getattr is slow for a missing field
        if not isinstance(content, str):
            # A model's blocks may end mid-sentence; a user's are texts of their own.
            joint = "\n" if message.type == "human" else ""
            content = joint.join(filter(None, map(_text, message.content_blocks)))
        return cls(
            role=_ROLES.get(fields.get("role", message.type).lower(), "user"),
            content=content,
            tool_calls=[
                ToolCall(id=call["id"] or "", name=call["name"], args=call["args"])
                for call in fields.get("tool_calls", ())
            ],
            tool_call_id=fields.get("tool_call_id"),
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
        from langchain_core.messages import convert_to_messages

        return convert_to_messages([self.to_chat()])[0]


def _text(block: Any) -> str:
    block = block["value"] if block["type"] == "non_standard" else block  # as OpenAI's input_text
    kind = block.get("type", "").removeprefix("input_")
    return (block.get("text") or "") if kind == "text" else f"[{kind}]" if kind in _MEDIA else ""
