"""What training keeps of a recorded run."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from langchain_dsr.library import Skill
from langchain_dsr.traces import Message


class RecordedSkill(Skill):
    """A skill as the agent saw it, under the hash that it has in the library."""

    hash: str

    @property
    def content_hash(self) -> str:
        """The recorded one: a trace holds too little of the skill to compute it again."""
        return self.hash


class Decision(BaseModel):
    """One model call of a successful run, with the skills taken out.

    Attributes:
        is_report: The reply is prose in a run that did its work through tools.
    """

    prompt: list[Message] = Field(min_length=1)
    tools: list[dict[str, Any]] = []
    reply: Message
    is_report: bool = False

    def recent(self, turns: int) -> Self:
        """With the system prompt, the turn at hand, and only so many turns before it."""
        starts = [at for at, message in enumerate(self.prompt) if message.role == "user"]
        first = starts[-turns - 1] if len(starts) > turns + 1 else 0
        kept = [m for at, m in enumerate(self.prompt) if at >= first or m.role == "system"]
        return self.model_copy(update={"prompt": kept})

    def to_chat(self) -> dict[str, Any]:
        """A row in TRL's conversational prompt-completion format."""
        return {
            "prompt": [message.to_chat() for message in self.prompt],
            "completion": [self.reply.to_chat()],
            "tools": self.tools,
        }


class Run(BaseModel):
    """A successful run: its task, the ids of the skills that were loaded, and its decisions.

    Attributes:
        excerpts: How many characters it saw of each skill that other runs saw more of.
    """

    run_id: str
    task: str
    skills: tuple[str, ...]
    excerpts: dict[str, int] = {}
    decisions: list[Decision] = Field(min_length=1)


class Dataset(BaseModel):
    """Successful runs, split so that no task is on both sides.

    Attributes:
        skills: Those with tasks on both sides. Each one's group is the runs that name it.
        rare_skills: The ids of the others, which cannot be validated and so are never dropped.
        left_out: How many runs were not used, by reason.
    """

    version: Literal[1] = 1
    skills: list[RecordedSkill]
    rare_skills: list[str] = []
    left_out: dict[str, int] = {}
    train: list[Run] = []
    validation: list[Run] = []

    @property
    def groups(self) -> dict[str, dict[str, list[str]]]:
        """The run ids of each skill, on each side."""
        groups: dict[str, dict[str, list[str]]] = {
            skill.id: {"train": [], "validation": []} for skill in self.skills
        }
        for side, runs in (("train", self.train), ("validation", self.validation)):
            for run in runs:
                for id_ in run.skills:
                    groups[id_][side].append(run.run_id)
        return groups
