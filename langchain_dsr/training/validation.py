"""Measure the policy with its skills and without, and decide which it no longer needs."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import BaseModel

from langchain_dsr.agent.manifest import InternalizedSkill, SkillManifest
from langchain_dsr.errors import DSRError
from langchain_dsr.training.policy import Policy
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.rollout import Episode, play
from langchain_dsr.training.tasks import SkillBank, Task
from langchain_dsr.training.team import Team


class Outcome(NamedTuple):
    """What is kept of an episode: small enough to pass between processes."""

    skills: list[str]
    success: bool
    reward: float
    steps: int
    prompt_tokens: int
    visual_tokens: int
    compression: float
    error: str | None

    @classmethod
    def of(cls, episode: Episode) -> "Outcome":
        """Sum up an episode. The tokens and the compression are totals over its steps."""
        prompts = [turn.completion.prompt for turn in episode.turns]
        return cls(
            skills=[skill.id for skill in episode.skills],
            success=episode.success,
            reward=episode.reward,
            steps=len(prompts),
            prompt_tokens=sum(len(prompt.tokens) for prompt in prompts),
            visual_tokens=sum(len(prompt.patches) for prompt in prompts),
            compression=sum(turn.compression for turn in episode.turns),
            error=repr(episode.error) if episode.error else None,
        )


def per_step(outcomes: Sequence[Outcome], field: str) -> float:
    """The mean of one of the totals over all the steps."""
    steps = sum(outcome.steps for outcome in outcomes)
    return sum(getattr(outcome, field) for outcome in outcomes) / max(steps, 1)


def require_progress(outcomes: Sequence[Outcome]) -> None:
    """Stop when not one episode ran to its end."""
    if all(outcome.error for outcome in outcomes):
        raise DSRError(
            f"Every episode failed, the first with {outcomes[0].error}. Mend the environment and "
            "run again: training goes on from the last checkpoint, if there is one."
        )


class SkillScore(BaseModel):
    """Success on one skill's subset of the tasks, T_k. `errors` counts episodes cut short."""

    tasks: int
    success_with: float
    success_without: float
    errors: int = 0

    @property
    def helpfulness(self) -> float:
        """Δ_k."""
        return self.success_with - self.success_without


class Evaluation(BaseModel):
    """Greedy play of each task, once with all of its skills and once with none."""

    success_with_skills: float
    success_without_skills: float
    prompt_tokens_with_skills: float
    prompt_tokens_without_skills: float
    skills: dict[str, SkillScore]

    @property
    def helpfulness(self) -> dict[str, float]:
        """Δ_k of each skill."""
        return {id_: score.helpfulness for id_, score in self.skills.items()}

    @property
    def metrics(self) -> dict[str, Any]:
        """Its part of a row of `metrics.jsonl`."""
        return self.model_dump(exclude={"skills"}) | {"helpfulness": self.helpfulness}

    def manifest(self, bank: SkillBank, model: str, threshold: float) -> SkillManifest:
        """The skills without which the model succeeds, and no less often than with them."""
        learnt = [
            InternalizedSkill(
                id=id_,
                hash=bank.skills[id_].content_hash,
                success_with=score.success_with,
                success_without=score.success_without,
            )
            for id_, score in self.skills.items()
            if score.success_without >= threshold and score.helpfulness <= 0 and not score.errors
        ]
        return SkillManifest(model=model, skills=learnt)


def evaluate(policy: Policy, problem: Problem, tasks: Sequence[Task], team: Team) -> Evaluation:
    """Skills that the curriculum has dropped are still measured on against off."""

    def outcomes(*, skills: bool) -> list[Outcome]:
        episodes = [Episode(t, problem.bank.of(t) if skills else ()) for t in team.share(tasks)]
        play(policy, problem.environment, episodes)
        return team.gather([Outcome.of(episode) for episode in episodes])

    on, off = outcomes(skills=True), outcomes(skills=False)
    require_progress(on + off)
    subsets: dict[str, list[tuple[Outcome, Outcome]]] = {}
    for pair in zip(on, off, strict=True):
        for id_ in pair[0].skills:
            subsets.setdefault(id_, []).append(pair)
    return Evaluation(
        success_with_skills=fmean(outcome.success for outcome in on),
        success_without_skills=fmean(outcome.success for outcome in off),
        prompt_tokens_with_skills=per_step(on, "prompt_tokens"),
        prompt_tokens_without_skills=per_step(off, "prompt_tokens"),
        skills={
            id_: SkillScore(
                tasks=len(pairs),
                success_with=fmean(with_.success for with_, _ in pairs),
                success_without=fmean(without.success for _, without in pairs),
                errors=sum(bool(outcome.error) for pair in pairs for outcome in pair),
            )
            for id_, pairs in sorted(subsets.items())
        },
    )
