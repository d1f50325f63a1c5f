"""From what happened in a group of episodes to an advantage for each step."""

from collections.abc import Sequence
from math import log, sqrt
from statistics import fmean

from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.rollout import Episode


def step_rewards(episode: Episode, config: Skill0Config) -> list[float]:
    """The episode's return, plus `λ ln c` if it succeeded, less a penalty on an invalid step."""
    return [
        episode.reward
        + episode.success * config.compression_weight * log(turn.compression)
        - (not turn.valid) * config.invalid_penalty
        for turn in episode.turns
    ]


def group_advantages(rewards: Sequence[Sequence[float]]) -> list[list[float]]:
    """Normalise the step rewards of one task's episodes.

    Each episode weighs the same in the mean and the deviation, however long it is. Where the
    steps of each episode share one reward, this is GRPO's `(R - mean) / std`.
    """
    if len(rewards) < 2 or len({reward for steps in rewards for reward in steps}) < 2:
        return [[0.0] * len(steps) for steps in rewards]
    mean = fmean(map(fmean, rewards))
    squares = sum(fmean((reward - mean) ** 2 for reward in steps) for steps in rewards)
    deviation = sqrt(squares / (len(rewards) - 1))
    return [[(reward - mean) / (deviation + 1e-4) for reward in steps] for steps in rewards]
