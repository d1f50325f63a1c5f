"""Skills as prompt text, in a wrapper that their own text can neither close nor forge."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any, Literal, NotRequired, Protocol, TypedDict

from langchain_dsr.library import Skill

Shown = Literal["whole", "cut", "listed"]
Reason = Literal["pinned", "asked", "loaded", "routed"]

SEARCH_TOOL, LOAD_TOOL, READ_TOOL = SKILL_TOOLS = "search_skills", "load_skill", "read_skill_file"
OPENING = "<skills>\nFollow these skills where they suit the task.\n"
CLOSING = "</skills>"
SEPARATOR = "\n\n"  # between a system prompt and its skills

_INVISIBLE = r"[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
_OUR_TAG = rf"(?:[\s/\\／]|{_INVISIBLE})*+{f'{_INVISIBLE}*+'.join('skill')}s?(?![\w-])"
# A local model's tokenizer reads these as the end of the message that holds the wrapper.
_CHAT_MARKER = r"[|｜][\w▁]{1,40}[|｜]>|/s>|(?:start|end)_of_turn>"
_TAG_START = re.compile(rf"[<＜﹤](?={_OUR_TAG}|{_CHAT_MARKER})", re.IGNORECASE)


class LoadedSkill(TypedDict):
    """A skill as the model sees it. Plain data, so that any checkpointer can store it.

    Attributes:
        hash: The `content_hash` of the whole skill, however much of it is shown.
        text: Its markdown: all of it, its opening sections when `cut`, or only the description
            when `listed`.
        reason: `pinned` by the developer, `asked` for with /name, `loaded` by the model's tool
            call, or `routed`.
        scores: The router's `quality` and `relevance`, when it was routed.
        tools: Whether the model has the tools that fetch the rest.
    """

    id: str
    name: str
    hash: str
    text: str
    shown: Shown
    reason: Reason
    scores: dict[str, float]
    tools: NotRequired[bool]


class _StateObject(Protocol):
    """A graph's state as a dataclass or a pydantic model."""

    skills: Any


def format_skills(skills: Mapping[str, Any] | _StateObject | Iterable[LoadedSkill | Skill]) -> str:
    """Return prompt text for a graph's state or a list of skills, and "" when there are none.

    The same skills always give the same bytes, so a provider's prompt cache keeps hitting.
    """
    given: Any = (
        skills.get("skills") if isinstance(skills, Mapping) else getattr(skills, "skills", skills)
    )
    wrapped = "".join(wrap(whole(s) if isinstance(s, Skill) else s) for s in given or ())
    return f"{OPENING}{wrapped}{CLOSING}" if wrapped else ""


def instructions(skill: Skill) -> str:
    """The text that a model follows. The front matter is for the router."""
    return skill.body.strip() or skill.description


def whole(skill: Skill) -> LoadedSkill:
    """A skill with nothing left out."""
    return LoadedSkill(
        id=skill.id,
        name=skill.name,
        hash=skill.content_hash,
        text=instructions(skill),
        shown="whole",
        reason="routed",
        scores={},
    )


def wrap(skill: LoadedSkill) -> str:
    """One skill's element. What we say of it goes in attributes, where its text cannot reach."""
    attributes = {"id": skill["id"]}
    if skill["name"] != skill["id"].rpartition("/")[2]:
        attributes["name"] = skill["name"]
    if skill["shown"] != "whole":
        call = read_on(len(skill["text"])) if skill["shown"] == "cut" else LOAD_TOOL
        attributes["rest"] = call if skill.get("tools", True) else "not shown"
    return element(skill["text"], attributes)


def read_on(start: int) -> str:
    """The call that continues a text."""
    return f"{READ_TOOL}(start={start})"


def element(text: str, attributes: Mapping[str, str]) -> str:
    """Put a stranger's text between our tags."""
    pairs = "".join(
        f' {key}="{escape(" ".join(value.splitlines()))}"' for key, value in attributes.items()
    )
    return f"<skill{pairs}>\n{as_text(text)}\n</skill>\n"


def as_text(text: str) -> str:
    """Escape whatever would open or close a wrapper."""
    return _TAG_START.sub("&lt;", text)


SHOWING: ContextVar[list[LoadedSkill] | None] = ContextVar("dsr_showing", default=None)


@contextmanager
def showing(skills: list[LoadedSkill]) -> Iterator[None]:
    """Tell callbacks, the trace recorder among them, which skills this model call carries."""
    token = SHOWING.set(skills)
    try:
        yield
    finally:
        SHOWING.reset(token)
