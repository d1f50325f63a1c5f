"""Read a conversation for what the user wants now."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    ToolMessage,
    convert_to_messages,
)

from langchain_dsr.agent.prompt import LOAD_TOOL

MAX_QUERY_CHARS = 20_000
SHORT_WORDS = 15  # a message of no more may lean on the conversation for its meaning

_COMMANDS = re.compile(r"\s*((?:/\w[\w.:/-]*(?:\s+|$)){0,8})")
_LAST_QUESTION = re.compile(r"(?<![^.!?\n。？])[^.!?\n。？]*+[?？]\W*$")
_YES = r"yes|yeah|yep|y|sure|ok|okay|please|go|do|absolutely|definitely"
_FILLER = re.compile(
    rf"{_YES}|no|nope|on|ahead|it|that|this|so|and|then|now|next|step|the|with|continue|proceed"
    r"|carry|keep|going|try|again|more|thanks|thank|you|good|great|fine|perfect|sounds|looks"
    r"|right|all|done|let|s|for|me|would|d|be"
)
_POINTS_BACK = re.compile(
    r"\b(?:yes|it|that|them|those|same|again|also|too(?!\s+\w)|continue|next (?:step|one|part)"
    r"|meant|instead|another|still|earlier|above|your|the results?)\b"
)
# "A script that merges files" points at nothing, unlike "a test for that function".
_RELATIVE_THAT = re.compile(
    r"\b((?:an?|the|some|any|my|our|write|create|build) (?:[\w.+#/-]+ ){0,3}"
    r"(?!(?:for|of|to|from|with|in|into|on|at|about|like|as|using|and) )[\w.+#/-]+) that(?= \w)"
)


@dataclass(frozen=True)
class Request:
    """One message from the user.

    Attributes:
        query: What to route on. Empty when it adds nothing, as "yes, go on" does not.
        commands: The names in a leading `/name`.
        follows_up: It leans on what came before, so it can add to a topic but not end one.
    """

    query: str
    commands: tuple[str, ...] = ()
    after_commands: str = ""
    follows_up: bool = False
    is_short: bool = False


def request_key(message: BaseMessage) -> str:
    """Tells a request from the thread's others, and from its own edits, without its text."""
    return sha256(f"{message.id}\0{message.text}".encode(errors="replace")).hexdigest()[:16]


def latest_key(messages: Sequence[Any]) -> str | None:
    """The key of the newest request. None when a summary has replaced them all."""
    return next((request_key(message) for _, message in from_user(messages)), None)


def requests_since(messages: Sequence[Any], key: str | None) -> Iterator[Request]:
    """What there is to route on after the request with this key, newest first."""
    for index, message in from_user(messages):
        if request_key(message) == key:
            return
        before = _as_message(messages[index - 1]) if index else None
        request = _read(text_of(message), before.text if isinstance(before, AIMessage) else "")
        if request.query:
            yield request
    if key is None:  # a summary stands in for the requests that it replaced
        for first in map(_as_message, messages[:1]):
            if first.additional_kwargs.get("lc_source") == "summarization":
                yield Request(clip(first.text))


def just_loaded(messages: Sequence[Any]) -> list[str]:
    """The ids that `load_skill` returned since the model last spoke."""
    ids = []
    for message in map(_as_message, reversed(messages)):
        if isinstance(message, AIMessage):
            break
        if isinstance(message, ToolMessage) and message.name == LOAD_TOOL:
            ids += [message.artifact] if isinstance(message.artifact, str) else []
    return list(dict.fromkeys(reversed(ids)))


def text_of(message: BaseMessage) -> str:
    """`message.text` runs blocks together, and misses OpenAI's `input_text`."""
    blocks = [message.content] if isinstance(message.content, str) else message.content
    texts = (block if isinstance(block, str) else _block_text(block) for block in blocks)
    return "\n".join(filter(None, texts))


def _block_text(block: dict[str, Any]) -> str | None:
    return block.get("text") if block.get("type") in ("text", "input_text") else None


def clip(text: str) -> str:
    """A pasted document has its request at the start or at the end."""
    half = MAX_QUERY_CHARS // 2 - 1
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def _read(text: str, reply_before: str) -> Request:
    text = clip(text).strip()
    _, prefix, rest = _COMMANDS.split(text, maxsplit=1)
    commands = tuple(command[1:].rstrip(".:") for command in prefix.split())
    words = re.findall(r"\w+", text.lower())
    if not commands and all(map(_FILLER.fullmatch, words)):
        # A yes takes up whatever the assistant has just offered.
        agrees = words and re.fullmatch(_YES, words[0])
        offer = _LAST_QUESTION.search(reply_before[-300:]) if agrees else None
        return Request(offer[0].strip() if offer else "", follows_up=True, is_short=True)
    is_brief = len(words) <= 2 and len(text.encode(errors="replace")) <= 32
    is_short = len(words) <= SHORT_WORDS
    return Request(text, commands, rest, is_brief or (is_short and _points_back(text)), is_short)


def _points_back(text: str) -> bool:
    return _POINTS_BACK.search(_RELATIVE_THAT.sub(r"\1", text.lower())) is not None


def from_user(messages: Sequence[Any]) -> Iterator[tuple[int, BaseMessage]]:
    """The user's own messages with their positions, newest first."""
    for index in reversed(range(len(messages))):
        message = _as_message(messages[index])
        role = message.role if isinstance(message, ChatMessage) else message.type
        # Middleware writes summaries and notices in the user's role, and tags them.
        if role in ("human", "user") and "lc_source" not in message.additional_kwargs:
            yield index, message


def _as_message(message: Any) -> BaseMessage:
    """A graph without the `add_messages` reducer keeps dicts and tuples as they came."""
    return message if isinstance(message, BaseMessage) else convert_to_messages([message])[0]
