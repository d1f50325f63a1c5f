"""Play episodes side by side, so that each round of replies is written as one batch."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isfinite
from random import Random

from langchain_core.messages import AIMessage, HumanMessage

from langchain_dsr.library import Skill
from langchain_dsr.training.conversation import Conversation
from langchain_dsr.training.environments.protocol import Environment, Step
from langchain_dsr.training.policy import Completion, Policy
from langchain_dsr.training.tasks import Task

logger = logging.getLogger(__name__)

_OPEN_AT_ONCE = 128


@dataclass
class Turn:
    """One decision of the policy.

    Attributes:
        shown_at: The compression of the image that it saw.
        chosen: The one that it chose for the next, if any.
    """

    conversation: Conversation
    completion: Completion
    shown_at: float
    action: str = ""
    chosen: float | None = None
    valid: bool = True

    @property
    def compression(self) -> float:
        """c_t."""
        return self.chosen or 1.0


@dataclass
class Episode:
    """One attempt at a task. Without dice it is greedy. `error` is what cut it short, if any."""

    task: Task
    skills: Sequence[Skill] = ()
    dice: Random | None = None
    turns: list[Turn] = field(default_factory=list)
    reward: float = 0.0
    success: bool = False
    error: Exception | None = None


def play(
    policy: Policy,
    environment: Callable[[], Environment],
    episodes: Sequence[Episode],
    *,
    dry_run: bool = False,
) -> None:
    """Play each episode to its end. A dry run only resets them and writes their first prompt."""
    sampler = policy.sampler()
    for first in range(0, len(episodes), _OPEN_AT_ONCE):
        games = [_Game(policy, episode) for episode in episodes[first : first + _OPEN_AT_ONCE]]
        try:
            for game in games:
                game.begin(environment)
            while not dry_run and (waiting := [(g, g.turn) for g in games if g.turn]):
                sampler.write([turn.completion for _, turn in waiting])
                for game, turn in waiting:
                    game.act(turn)
        finally:
            for game in games:
                game.close()
    if not dry_run and (errors := [episode.error for episode in episodes if episode.error]):
        logger.warning("%d of %d episodes failed: %r", len(errors), len(episodes), errors[0])


class _Game:
    """An episode in play. `turn` is the decision that it waits for."""

    def __init__(self, policy: Policy, episode: Episode) -> None:
        self.turn: Turn | None = None
        self._policy = policy
        self._episode = episode
        self._environment: Environment | None = None

    def begin(self, environment: Callable[[], Environment]) -> None:
        with self._failing_alone():
            self._environment = environment()
            self._advance(self._environment.reset(self._episode.task), None)

    def act(self, turn: Turn) -> None:
        assert self._environment is not None
        turn.action, turn.chosen = self._policy.read(turn.completion, turn.conversation.reply_start)
        self._episode.turns.append(turn)
        with self._failing_alone():
            step = self._environment.step(turn.action)
            turn.valid = bool(step.valid)
            self._advance(step, turn)

    def close(self) -> None:
        with self._failing_alone():
            if close := getattr(self._environment, "close", None):
                close()

    def _advance(self, step: Step, last: Turn | None) -> None:
        episode = self._episode
        if not isinstance(step, Step):
            raise TypeError(f"reset() and step() must return a Step, not {type(step).__name__}")
        if not isfinite(step.reward):
            raise ValueError(f"the reward is {step.reward}")
        episode.reward += float(step.reward)
        episode.success = bool(step.done and step.success)
        if step.done or len(episode.turns) >= self._policy.config.max_steps:
            return
        conversation = _conversation(episode.task, step, last)
        compression = last.compression if last else 1.0
        prompt = self._policy.prompter.prompt(conversation, episode.skills, compression)
        self.turn = Turn(conversation, Completion(prompt, episode.dice), compression)

    @contextmanager
    def _failing_alone(self) -> Iterator[None]:
        """An environment is the user's code. Whatever it raises ends its episode, and no more."""
        self.turn = None
        try:
            yield
        except Exception as error:
            self._episode.error = self._episode.error or error
            self._episode.success = False


def _conversation(task: Task, step: Step, last: Turn | None) -> Conversation:
    if isinstance(step.observation, Conversation):
        return step.observation
    if last is None:
        opening = f"{task.instruction}\n\n{step.observation}".strip()
        return Conversation([HumanMessage(opening)], reply_start=step.reply_start)
    messages = [*last.conversation.messages, AIMessage(last.action), HumanMessage(step.observation)]
    return Conversation(messages, last.conversation.tools, step.reply_start)
