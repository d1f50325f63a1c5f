"""A task, and the skills that go with it."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.library import Skill
from langchain_dsr.training.conversation import Conversation


class Task(BaseModel):
    """Something for the policy to do.

    Attributes:
        instruction: What the user asks.
        skills: The ids of the skills that suit it: `kitchen/heat` for `skills/kitchen/heat.md`.
        data: Whatever the environment needs, such as the answer. The policy never sees it.
        excerpts: For a skill of which it gets only the opening, the number of characters.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    instruction: str
    skills: tuple[str, ...] = ()
    data: dict[str, Any] = Field(default_factory=dict)
    # Not written when empty, which keeps the fingerprints of stored runs.
    excerpts: dict[str, int] = Field(default_factory=dict, exclude_if=lambda value: not value)


class Demonstration(NamedTuple):
    """A good reply from someone else, such as a hosted model, to imitate in the warm start.

    Attributes:
        skills: The ids of the skills that it follows, so that each batch can mix them.
    """

    conversation: Conversation
    reply: str
    skills: tuple[str, ...] = ()


def is_general(skill_id: str) -> bool:
    """Whether a skill serves every task of its folder, as `kitchen/general.md` does."""
    return PurePosixPath(skill_id).name.lower() in {"general", "general_skills"}


class SkillBank:
    """The skills that a set of tasks use."""

    def __init__(self, library: Iterable[Skill], tasks: Iterable[Task]) -> None:
        self._library = {skill.id: skill for skill in library}
        self._general = [id_ for id_ in self._library if is_general(id_)]
        self.skills = {id_: self._library[id_] for task in tasks for id_ in self._ids(task)}

    def of(self, task: Task) -> list[Skill]:
        """The general skills of the task's folders, and then its own, as it is shown them."""
        skills = [self._library[id_] for id_ in self._ids(task)]
        return [s.model_copy(update={"body": s.body[: task.excerpts.get(s.id)]}) for s in skills]

    def _ids(self, task: Task) -> list[str]:
        for id_ in task.skills:
            if id_ not in self._library:
                raise DSRError(
                    f"The task {task.instruction[:60]!r} names the skill {id_!r}, which is not "
                    f"among the skills given.{suggest(id_, self._library)}"
                )
        folders = {PurePosixPath(id_).parent for id_ in task.skills}
        general = [id_ for id_ in self._general if PurePosixPath(id_).parent in folders]
        return list(dict.fromkeys([*general, *task.skills]))
