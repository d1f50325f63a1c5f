"""Which skills stay in context: filter by helpfulness, rank, and cut to a shrinking budget."""

from collections.abc import Mapping
from math import ceil

from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.tasks import is_general


def stage_of(update: int, updates: int, stages: int) -> int:
    """The stage, from 1, of an update, from 1. The stages are equally long."""
    return max(1, ceil(update * stages / updates))


def skill_budget(skills: int, stage: int, stages: int) -> int:
    """M(s): all the skills in the first stage, and none in the last."""
    return ceil(skills * (stages - stage) / (stages - 1))


def select_skills(helpfulness: Mapping[str, float], budget: int) -> list[str]:
    """General skills, and then those that help, most helpful first, as far as the budget goes."""
    kept = [id_ for id_, delta in helpfulness.items() if delta > 0 or is_general(id_)]
    return sorted(kept, key=lambda id_: (not is_general(id_), -helpfulness[id_], id_))[:budget]


def active_skills(config: Skill0Config, update: int, helpfulness: Mapping[str, float]) -> list[str]:
    """The skills that the rollouts of an update may see, given the latest validation."""
    if config.method == "grpo":
        return []
    if config.method == "always_on":
        return sorted(helpfulness)
    stage = stage_of(update, config.updates, config.stages)
    return select_skills(helpfulness, skill_budget(len(helpfulness), stage, config.stages))
