"""What a finished run says of itself."""

from typing import Literal, Self

from pydantic import BaseModel

from langchain_dsr.agent.manifest import SkillManifest
from langchain_dsr.training.checkpoints import RunState
from langchain_dsr.training.validation import Evaluation

REPORT_FILE = "report.json"


class Standing(Evaluation):
    """An evaluation of the model at one end of the run.

    Attributes:
        prompt_tokens_per_step: With the skills before training, and without them after it.
    """

    prompt_tokens_per_step: float


class Report(BaseModel):
    """The figures are on the test tasks if there are any, or else on the validation tasks.

    Attributes:
        rollouts: How many episodes were sampled to learn from.
        internalized: The ids of the skills in the manifest.
    """

    version: Literal[1] = 1
    model: str
    method: str
    seed: int
    rollouts: int
    before: Standing
    after: Standing
    internalized: list[str]

    @classmethod
    def of(cls, state: RunState, after: Evaluation, manifest: SkillManifest) -> Self:
        """Sum up a run."""
        before = state.before
        return cls(
            model=state.model,
            method=state.config.method,
            seed=state.config.seed,
            rollouts=sum(row.get("rollouts", 0) for row in state.history),
            before=Standing(
                **dict(before), prompt_tokens_per_step=before.prompt_tokens_with_skills
            ),
            after=Standing(
                **dict(after), prompt_tokens_per_step=after.prompt_tokens_without_skills
            ),
            internalized=[skill.id for skill in manifest.skills],
        )

    def summary(self) -> str:
        """A few lines for a person, with what to try if nothing came of the run."""
        before, after = self.before, self.after
        lines = [
            f"Success without skills: {before.success_without_skills:.2f} before, "
            f"{after.success_without_skills:.2f} after.",
            f"Prompt tokens per step: {before.prompt_tokens_per_step:.0f} with skills, "
            f"{after.prompt_tokens_per_step:.0f} without.",
            f"Internalized {len(self.internalized)} of {len(before.skills)} skills.",
        ]
        if not self.internalized:
            lines.append(
                "With more updates, it may learn what it can do with skills."
                if after.success_with_skills > after.success_without_skills
                else f"Success with skills is no higher, at {after.success_with_skills:.2f}. "
                "Try more tasks for each skill, more updates, or a larger model."
            )
        return "\n".join(lines)
