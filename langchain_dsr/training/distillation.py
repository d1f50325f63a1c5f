"""Our addition to SKILL0: imitate the policy's own successes, with the skills removed."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple, Self

from langchain_core.messages import convert_to_messages
from pydantic import RootModel

from langchain_dsr.training.conversation import Conversation, Line, plain_turns
from langchain_dsr.training.policy import Completion, Policy
from langchain_dsr.training.rendering import MAX_COMPRESSION, with_compression
from langchain_dsr.training.rollout import Episode

_KEPT_PER_KIND = 16


class Target(NamedTuple):
    """A reply to imitate, and what led to it, apart from skills.

    Attributes:
        shown_at: The compression of the image that the reply answers.
        chosen: The one that the reply chooses, if any.
    """

    lines: tuple[Line, ...]
    action: str
    shown_at: float = 1.0
    chosen: float | None = None

    @classmethod
    def of(cls, conversation: Conversation, action: str, *factors: Any) -> Self:
        """The whole reply is the target, so the model learns to do without `reply_start` too."""
        system, lines = plain_turns(conversation)
        return cls((*(Line("system", part) for part in system), *lines), action, *factors)

    def completion(self, policy: Policy) -> Completion:
        """As tokens."""
        conversation = Conversation(convert_to_messages(self.lines))
        prompt = policy.prompter.prompt(conversation, (), self.shown_at)
        text = self.action
        if policy.config.rendering:
            # Where none was chosen, any factor teaches the tag. Always 1 would end exploration.
            arbitrary = Random(repr(self)).randint(1, MAX_COMPRESSION)
            text = with_compression(text, self.chosen or arbitrary)
        return Completion(prompt, tokens=policy.prompter.reply(prompt, text))


def successful_steps(group: list[Episode]) -> list[Target]:
    """The valid steps of a group's successes.

    Equal steps count once, so a task that rarely succeeds weighs as much as one that always does.
    """
    steps = (
        Target.of(t.conversation, t.action, t.shown_at, t.chosen)
        for episode in group
        if episode.success
        for t in episode.turns
        if t.valid
    )
    return list(dict.fromkeys(steps))


class Memory(RootModel[dict[str, list[list[Target]]]]):
    """Recent successes, for each combination of skills.

    A skill may be withdrawn before it is learnt. Its tasks then stop succeeding, and would never
    start again. What succeeded earlier goes on teaching them.
    """

    def keep(self, skills: Sequence[str], steps: list[Target]) -> None:
        """Remember one successful episode."""
        older = [kept for kept in self.root.get(_kind(skills), []) if kept != steps]
        self.root[_kind(skills)] = [*older, steps][-_KEPT_PER_KIND:]

    def recall(self, skills: Sequence[str], dice: Random) -> list[Target]:
        """The steps of one success on a task with the same skills, if there was any."""
        return dice.choice(self.root.get(_kind(skills), [[]]))


def _kind(skills: Sequence[str]) -> str:
    return json.dumps(sorted(skills))
