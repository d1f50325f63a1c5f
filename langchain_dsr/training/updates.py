"""The two kinds of training step: imitate demonstrations, or roll out and learn from that."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import Any, TypeVar

from langchain_dsr.errors import DSRError
from langchain_dsr.training.batches import batch_of
from langchain_dsr.training.distillation import Memory, Target, successful_steps
from langchain_dsr.training.learner import Learner, Lesson
from langchain_dsr.training.policy import Policy
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.rewards import group_advantages, step_rewards
from langchain_dsr.training.rollout import Episode, play
from langchain_dsr.training.tasks import Demonstration, Task
from langchain_dsr.training.team import Team
from langchain_dsr.training.validation import Outcome, per_step, require_progress

logger = logging.getLogger(__name__)

T = TypeVar("T", Task, Demonstration)


@dataclass
class Updater:
    """Makes one step at a time, and returns its metrics."""

    policy: Policy
    learner: Learner
    problem: Problem
    memory: Memory
    team: Team
    _warned: bool = False

    def imitate(self, number: int) -> dict[str, Any]:
        """A step of the warm start. Logged replies are targets, never samples of the policy."""
        batch = self._batch(self.problem.demonstrations, number)
        targets = [Target.of(shown.conversation, shown.reply) for _, shown in batch]
        return self.learner.learn([Lesson(target.completion(self.policy)) for target in targets])

    def reinforce(self, number: int, active: list[str]) -> dict[str, Any]:
        """An update of GRPO, in which only the active skills are in context."""
        config = self.policy.config
        batch = self._batch(self.problem.train, number)
        groups = [self._group(task, place, active) for place, task in batch]
        episodes = [episode for group in groups for episode in group]
        play(self.policy, self.problem.environment, episodes)
        outcomes = self.team.gather([Outcome.of(episode) for episode in episodes])
        require_progress(outcomes)

        lessons = [self._advantaged(group) for group in groups]
        signal = self.team.gather([any(lesson.advantage for lesson in group) for group in lessons])
        played = [outcome for outcome in outcomes if not outcome.error]
        metrics = {
            "active_skills": active,
            "rollouts": len(outcomes),
            "reward": fmean(outcome.reward for outcome in played),
            "success": fmean(outcome.success for outcome in played),
            "groups_with_signal": fmean(signal),
            "failed_episodes": len(outcomes) - len(played),
            "steps_per_episode": fmean(outcome.steps for outcome in played),
            "prompt_tokens_per_step": per_step(played, "prompt_tokens"),
        }
        if config.rendering:
            metrics["visual_tokens_per_step"] = per_step(played, "visual_tokens")
            metrics["compression"] = per_step(played, "compression")
        self._warn_if_idle(number, any(signal), any(outcome.success for outcome in played))
        if config.method == "distill":
            lessons.append(self._distilled([place for place, _ in batch], groups))
        return metrics | self.learner.learn([lesson for group in lessons for lesson in group])

    def _batch(self, items: Sequence[T], number: int) -> list[tuple[int, T]]:
        config = self.policy.config
        batch = batch_of([i.skills for i in items], number, config.tasks_per_update, config.seed)
        return self.team.share([(place, items[index]) for place, index in batch.items()])

    def _group(self, task: Task, place: int, active: list[str]) -> list[Episode]:
        config = self.policy.config
        skills = [skill for skill in self.problem.bank.of(task) if skill.id in active]
        seeds = [f"{config.seed}/rollout/{place}/{n}" for n in range(config.group_size)]
        return [Episode(task, skills, Random(seed)) for seed in seeds]

    def _advantaged(self, group: list[Episode]) -> list[Lesson]:
        config = self.policy.config
        # An episode that broke says nothing about the policy, so it is not in the baseline either.
        group = [episode for episode in group if episode.turns and not episode.error]
        advantages = group_advantages([step_rewards(episode, config) for episode in group])
        return [
            Lesson(turn.completion, advantage)
            for episode, steps in zip(group, advantages, strict=True)
            for turn, advantage in zip(episode.turns, steps, strict=True)
        ]

    def _distilled(self, places: list[int], groups: list[list[Episode]]) -> list[Lesson]:
        """Each group's successes, or a remembered one where it had none."""
        targets, fresh = [], []
        for place, group in zip(places, groups, strict=True):
            task, dice = group[0].task, Random(f"{self.policy.config.seed}/recall/{place}")
            targets += successful_steps(group) or self.memory.recall(task.skills, dice)
            best = max(group, key=lambda episode: (episode.success, episode.reward))
            if steps := successful_steps([best]):
                fresh.append((place, task.skills, steps))
        for _, skills, steps in sorted(self.team.gather(fresh)):
            self.memory.keep(skills, steps)
        lessons = []
        for target in targets:
            with suppress(DSRError):  # tokenized afresh, a step at the model's limit may not fit
                lessons.append(Lesson(target.completion(self.policy)))
        return lessons

    def _warn_if_idle(self, number: int, signal: bool, successes: bool) -> None:
        """Warn at the start of each stretch of updates that teach nothing."""
        idle = not signal and not (successes and self.policy.config.method == "distill")
        if idle and not self._warned and self.team.leads:
            advice = (
                "To learn from successes all the same, use method='distill'."
                if successes
                else "None succeeded: try clearer skills, a stronger model or larger groups."
            )
            logger.warning(
                "Update %d carries no signal: the rollouts of each group scored alike. %s",
                number,
                advice,
            )
        self._warned = idle
