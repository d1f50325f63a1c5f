"""The records in a trace file, one a line, and the `Trace` that a run's records add up to."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, cast

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from langchain_dsr.agent.prompt import (
    SEPARATOR,
    SKILL_TOOLS,
    LoadedSkill,
    Reason,
    Shown,
    format_skills,
)
from langchain_dsr.library import Skill
from langchain_dsr.traces.messages import Message

VERSION = 1
PASS_MARK = 0.5

Outcome = Literal["completed", "failed", "interrupted", "unfinished"]


class SkillUse(BaseModel):
    """A skill that was in a prompt. The fields are those of `LoadedSkill`."""

    id: str
    name: str
    hash: str
    text: str
    shown: Shown = "whole"
    reason: Reason = "routed"
    scores: dict[str, float] = {}
    tools: bool = True


class Place(BaseModel):
    """Where in a prompt the skills stood, and what parted them from the text before."""

    message: int = Field(ge=0)
    offset: int = Field(ge=0)
    separator: str = ""


class Usage(BaseModel):
    """Tokens, as the provider counted them."""

    input_tokens: int = 0
    output_tokens: int = 0


class Record(BaseModel):
    """What every line has. Fields that a later release adds are ignored."""

    version: int = VERSION
    run_id: str
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class RunStart(Record):
    """The agent was invoked."""

    kind: Literal["start"] = "start"
    task: str = ""
    thread_id: str | None = None
    tags: list[str] = []


class ModelCall(Record):
    """One call of a chat model.

    Attributes:
        step: Counts the run's calls in the order that they began, subagents' included.
        agent: The name of the subagent that made the call, or "" for the agent itself.
        purpose: Set when middleware made the call for its own ends, such as `summarization`.
        messages: The prompt with the skills cut out. `prompt()` puts them back.
        tools: The schemas offered, in OpenAI's form.
        reply: None when the call failed, and `error` says why.
        tool_results: What the reply's tool calls returned. The reader fills it in.
    """

    kind: Literal["call"] = "call"
    step: int = 0
    agent: str = ""
    purpose: str = ""
    model: str = ""
    messages: list[Message]
    skills: list[SkillUse] = []
    skills_at: Place | None = None
    tools: list[dict[str, Any]] = []
    reply: Message | None = None
    error: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0
    tool_results: list[Message] = []

    @property
    def action(self) -> Message | None:
        """The reply as work on the task: None if failed, empty, internal or only for skills."""
        if self.reply is None or self.purpose or not (self.reply.content or self.reply.tool_calls):
            return None
        return next(iter(_without_skill_tools([self.reply])), None)

    @property
    def task_tools(self) -> list[dict[str, Any]]:
        """The tool schemas, less those that fetch skills."""
        return [
            tool for tool in self.tools if tool.get("function", tool).get("name") not in SKILL_TOOLS
        ]

    def prompt(self, skills: Iterable[SkillUse | Skill] | None = None) -> list[Message]:
        """The prompt as it was sent, or as it would be with these skills and no others.

        Given `skills`, the calls and results of the skill tools go too, as they hold skill text:
        `prompt([])` is what a model that needs no skills would see.
        """
        text = format_skills(
            skill if isinstance(skill, Skill) else cast(LoadedSkill, skill.model_dump())
            for skill in (self.skills if skills is None else skills)
        )
        messages = _with_skills(self.messages, text, self.skills_at)
        kept = [message for message in messages if message.content or message.role != "system"]
        return kept if skills is None else _without_skill_tools(kept)


class ToolResult(Record):
    """A tool answered the call numbered `step`."""

    kind: Literal["tool"] = "tool"
    step: int
    message: Message


class RunEnd(Record):
    """The agent returned, raised, or stopped to wait for a person."""

    kind: Literal["end"] = "end"
    outcome: Outcome
    output: str = ""
    error: str | None = None


class Reward(Record):
    """How good the run was. A later one replaces an earlier one."""

    kind: Literal["reward"] = "reward"
    reward: FiniteFloat


AnyRecord = Annotated[
    RunStart | ModelCall | ToolResult | RunEnd | Reward, Field(discriminator="kind")
]


class Trace(BaseModel):
    """One run of an agent. It is `unfinished` while it runs, or if its process was killed."""

    run_id: str
    started: datetime
    task: str = ""
    thread_id: str | None = None
    tags: list[str] = []
    calls: list[ModelCall] = []
    outcome: Outcome = "unfinished"
    output: str = ""
    error: str | None = None
    reward: float | None = None

    @property
    def success(self) -> bool | None:
        """Whether the reward is at least 0.5. None until there is one."""
        return None if self.reward is None else self.reward >= PASS_MARK

    @property
    def skills(self) -> list[SkillUse]:
        """Each version of a skill whose instructions the model saw, at its fullest."""
        seen = [skill for call in self.calls for skill in call.skills if skill.shown != "listed"]
        fullest = {(s.id, s.hash): s for s in sorted(seen, key=lambda skill: len(skill.text))}
        return [fullest[key] for key in dict.fromkeys((skill.id, skill.hash) for skill in seen)]


def _with_skills(messages: list[Message], text: str, place: Place | None) -> list[Message]:
    if not text:
        return messages
    if place is None or place.message >= len(messages):  # there were none: do as the middleware
        if not messages or messages[0].role != "system":
            messages = [Message(role="system"), *messages]
        end = len(messages[0].content)
        place = Place(message=0, offset=end, separator=SEPARATOR if end else "")
    host = messages[place.message]
    content = host.content[: place.offset] + place.separator + text + host.content[place.offset :]
    filled = host.model_copy(update={"content": content})
    return [*messages[: place.message], filled, *messages[place.message + 1 :]]


def _without_skill_tools(messages: list[Message]) -> list[Message]:
    kept = []
    fetches: set[str] = set()
    for message in messages:
        if message.tool_calls:
            fetches = {call.id for call in message.tool_calls if call.name in SKILL_TOOLS}
            if others := [call for call in message.tool_calls if call.name not in SKILL_TOOLS]:
                kept.append(message.model_copy(update={"tool_calls": others}))
        elif message.tool_call_id not in fetches:
            kept.append(message)
    return kept
