"""What a thread remembers of its skills: ids, hashes and sizes, and no text."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar, cast

from langchain.agents.middleware.types import AgentState, PrivateStateAttr
from langgraph.graph import MessagesState

from langchain_dsr.agent.budget import Part, Slot
from langchain_dsr.agent.prompt import LoadedSkill, Reason, Shown
from langchain_dsr.library import Skill

VERSION = 1

T = TypeVar("T")


class Held(TypedDict):
    """A `Slot`, as a checkpoint stores it."""

    id: str
    hash: str
    reason: Reason
    scores: dict[str, float]
    idle: int
    shown: Shown | None
    chars: int
    tokens: int
    spare: NotRequired[bool]


class WorkingSet(TypedDict):
    """The skills in use, and digests of what they were chosen for.

    Attributes:
        seen: The last request that was read.
        routed: The last that was routed; behind `seen` after a failure, so the next turn retries.
        filtered: The request under way, if it came with a `skill_filter`.
    """

    version: int
    held: list[Held]
    seen: str | None
    routed: str | None
    filter: str
    settings: str
    filtered: str | None


def _latest(old: T, new: T) -> T:
    """Parallel branches may both write, which LangGraph allows only with a reducer."""
    return new


class SkillState(MessagesState):
    """The state of a graph with a `SkillLoaderNode`. Subclass it to add your own keys.

    Attributes:
        skills: The loaded skills with their markdown. `format_skills` makes prompt text of them.
        skill_set: The loader's memory between turns.
    """

    skills: NotRequired[Annotated[list[LoadedSkill], _latest]]
    skill_set: NotRequired[Annotated[WorkingSet, _latest]]


class MiddlewareState(AgentState[Any]):
    """Private, so that callers cannot set it and subagents choose their own skills."""

    skill_set: NotRequired[Annotated[WorkingSet, PrivateStateAttr, _latest]]


def as_mapping(state: Any) -> Mapping[str, Any]:
    """A graph's state may also be a dataclass or a pydantic model."""
    return state if isinstance(state, Mapping) else vars(state)


def recall(state: Mapping[str, Any]) -> WorkingSet:
    """A thread's working set. One from a later release is rebuilt from the conversation."""
    stored: Any = state.get("skill_set") or {}
    if stored.get("version") != VERSION:
        return WorkingSet(
            version=VERSION, held=[], seen=None, routed=None, filter="", settings="", filtered=None
        )
    # Earlier checkpoints have a flag for the request in `seen`.
    filtered = stored["seen"] if stored.get("narrowed") else None
    return cast(WorkingSet, {"filtered": filtered} | stored)


def to_held(slot: Slot) -> Held:
    """Leave the text out."""
    return Held(
        id=slot.skill.id,
        hash=slot.hash,
        reason=slot.reason,
        scores=slot.scores,
        idle=slot.idle,
        shown=slot.part.shown,
        chars=slot.part.chars,
        tokens=slot.part.tokens,
        spare=slot.spare,
    )


def to_slot(held: Held, skill: Skill) -> Slot:
    """Put today's text back."""
    part = Part(held["shown"], held["chars"], held["tokens"])
    return Slot(skill, held["reason"], held["scores"], held["idle"], part, held.get("spare", False))
