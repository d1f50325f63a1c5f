"""Everything that a run learns from, checked before any of it is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill
from langchain_dsr.training.environments.protocol import Environment
from langchain_dsr.training.tasks import Demonstration, SkillBank, Task


@dataclass(frozen=True)
class Problem:
    """An environment, its tasks, and the skills to internalize.

    Attributes:
        environment: Makes an environment. It is called once for each episode.
        skills: Any library. Only those that the tasks name are used.
        train: The tasks to learn from.
        validation: Other tasks, which steer the curriculum and decide the manifest.
        test: Tasks for the report alone.
        demonstrations: Replies to imitate, without skills, before the first rollout.
    """

    environment: Callable[[], Environment]
    skills: Sequence[Skill]
    train: Sequence[Task]
    validation: Sequence[Task]
    test: Sequence[Task] = ()
    demonstrations: Sequence[Demonstration] = ()

    def __post_init__(self) -> None:
        if not callable(self.environment):
            raise DSRError(
                "Each episode needs an environment of its own. Pass its class, or a function "
                "that makes one, such as `lambda: SearchEnvironment(retriever)`."
            )
        for name, tasks in (("training", self.train), ("validation", self.validation)):
            if not tasks:
                raise DSRError(f"There are no {name} tasks. Pass at least one.")
        validated = {skill.id for task in self.validation for skill in self.bank.of(task)}
        if unmeasured := sorted(self.bank.skills.keys() - validated):
            raise DSRError(
                f"The validation subset of the skill {unmeasured[0]!r} is empty, so its "
                "helpfulness cannot be measured. Add a validation task that names it."
            )

    @property
    def tasks(self) -> list[Task]:
        """Those of all three sets."""
        return [*self.train, *self.validation, *self.test]

    @cached_property
    def bank(self) -> SkillBank:
        """The skills that the tasks use."""
        return SkillBank(self.skills, self.tasks)

    @cached_property
    def fingerprint(self) -> str:
        """Changes when a task, a skill or a demonstration does."""
        # Data that is not JSON, such as a connection, counts only by its type.
        sets = [
            [task.model_dump_json(fallback=lambda value: type(value).__name__) for task in tasks]
            for tasks in (self.train, self.validation, self.test)
        ]
        skills = [skill.content_hash for skill in self.bank.skills.values()]
        replies = [demonstration.reply for demonstration in self.demonstrations]
        return sha256(repr((sets, skills, replies)).encode()).hexdigest()[:32]
