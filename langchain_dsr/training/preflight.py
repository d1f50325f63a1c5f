"""Refuse, before the first step, what would otherwise fail hours into a run."""

import logging

from langchain_dsr.errors import DSRError
from langchain_dsr.training.distillation import Target
from langchain_dsr.training.policy import Policy
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.rollout import Episode, play
from langchain_dsr.training.team import Team

logger = logging.getLogger(__name__)


def check_problem(policy: Policy, problem: Problem, team: Team) -> None:
    """Reset each task, and write its first prompt with all of its skills. The model is not run."""
    with team.together():
        episodes = [Episode(task, problem.bank.of(task)) for task in team.share(problem.tasks)]
        play(policy, problem.environment, episodes, dry_run=True)
        # Any other error may be a passing one, which training outlives.
        if refused := [episode for episode in episodes if isinstance(episode.error, DSRError)]:
            last = refused[-1]  # of a recorded conversation, about the longest
            others = f", nor can {len(refused) - 1} more" if refused[1:] else ""
            raise DSRError(
                f"The task {last.task.instruction[:60]!r} cannot be trained on{others}. "
                f"{last.error}"
            ) from last.error
        targets = (Target.of(d.conversation, d.reply) for d in team.share(problem.demonstrations))
        longest = max((len(target.completion(policy).tokens) for target in targets), default=0)
    if longest > policy.config.max_new_tokens:
        logger.warning(
            "A demonstration has %d tokens, and the policy may write only %d. "
            "Raise max_new_tokens for it to reply at such length.",
            longest,
            policy.config.max_new_tokens,
        )
