"""Chat messages and tool calls as the plain turns that any chat template takes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call

from langchain_dsr.errors import DSRError

_TOOL_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_TOOL_TAG = re.compile(r"<(?=/?tool_(?:call|response)>)")
_TOOLS = """You can call these tools:
<tools>
{}
</tools>
To call one, write:
<tool_call>
{{"name": <tool name>, "arguments": <JSON object>}}
</tool_call>"""


@dataclass(frozen=True)
class Conversation:
    """All that the policy is shown at one step, apart from skills.

    Attributes:
        tools: Schemas in OpenAI's format.
        reply_start: Text that the reply must begin with.
    """

    messages: Sequence[BaseMessage]
    tools: Sequence[dict[str, Any]] = ()
    reply_start: str = ""


class Line(NamedTuple):
    """One turn of a chat. Rendering draws the roles `skill`, `user` and `assistant`."""

    role: str
    text: str


def plain_turns(conversation: Conversation) -> tuple[list[str], list[Line]]:
    """The parts of the system prompt, and the turns after it, which alternate in role."""
    system = [str(m.text) for m in conversation.messages if isinstance(m, SystemMessage) and m.text]
    if conversation.tools:  # first, because skills are last whether we or the middleware add them
        system.insert(0, _TOOLS.format("\n".join(map(_json, conversation.tools))))
    lines: list[Line] = []
    for message in conversation.messages:
        if isinstance(message, SystemMessage):
            continue
        line = _line(message)
        if lines and lines[-1].role == line.role:
            line = Line(line.role, f"{lines.pop().text}\n{line.text}")
        lines.append(line)
    return system, lines


def write_reply(message: AIMessage) -> str:
    """A reply as the policy would write it. `read_reply` is the inverse."""
    calls = [_json({"name": c["name"], "arguments": c["args"]}) for c in message.tool_calls]
    # Inside JSON, an escaped "<" reads back the same and cannot end the call early.
    calls = [_TOOL_TAG.sub(r"\\u003c", call) for call in calls]
    calls += [call["args"] or "" for call in message.invalid_tool_calls]
    parts = [message.text, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return "\n".join(filter(None, parts))


def forced_call(tool: str | None) -> str:
    """The start of a reply that calls this tool, or with None, any."""
    return '<tool_call>\n{"name":' + (f' {_json(tool)}, "arguments":' if tool else "")


def read_reply(text: str) -> AIMessage:
    """What the policy wrote as a message, with its tool calls parsed."""
    message = AIMessage(_TOOL_CALL.sub("", text).strip())
    for written in _TOOL_CALL.findall(text):
        id_ = f"call_{uuid4().hex[:24]}"
        try:
            call = json.loads(written)
        except ValueError:
            call = None
        match call:
            case {"name": str(name), "arguments": dict(arguments)}:
                message.tool_calls.append(tool_call(name=name, args=arguments, id=id_))
            case _:
                error = 'A tool call is a JSON object with "name" and "arguments".'
                broken = invalid_tool_call(args=written.strip(), id=id_, error=error)
                message.invalid_tool_calls.append(broken)
    return message


def _line(message: BaseMessage) -> Line:
    if isinstance(message, AIMessage):
        return Line("assistant", write_reply(message))
    blocks = [] if isinstance(message.content, str) else message.content_blocks
    if other := next((block["type"] for block in blocks if block["type"] != "text"), None):
        raise DSRError(f"A message holds {other} content, and the policy reads only text.")
    if isinstance(message, ToolMessage):
        result = _TOOL_TAG.sub("&lt;", message.text)
        return Line("user", f"<tool_response>\n{result}\n</tool_response>")
    return Line("user", str(message.text))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
