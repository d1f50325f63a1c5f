"""Train with skills, withdraw them, and run without."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import ceil
from pathlib import Path
from time import perf_counter

import torch

from langchain_dsr.agent.manifest import SkillManifest
from langchain_dsr.errors import DSRError
from langchain_dsr.training.checkpoints import (
    RunState,
    claimed,
    latest_checkpoint,
    new_checkpoint,
    settle,
)
from langchain_dsr.training.config import MACHINE_SETTINGS, Skill0Config
from langchain_dsr.training.curriculum import active_skills
from langchain_dsr.training.learner import Learner
from langchain_dsr.training.monitor import monitor
from langchain_dsr.training.policy import Policy
from langchain_dsr.training.preflight import check_problem
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.report import REPORT_FILE, Report
from langchain_dsr.training.team import Team
from langchain_dsr.training.updates import Updater
from langchain_dsr.training.validation import Evaluation, evaluate

_MAX_SKIPPED = 3


class Skill0Trainer:
    """Teaches a model to solve a problem without the skills that it needs at first.

    Args:
        model: An instruction-tuned model on Hugging Face, or a folder that holds one.
        problem: The environment, tasks and skills.
        out: The run's folder. If it holds a checkpoint of the same run, training goes on from it.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        problem: Problem,
        out: str | os.PathLike[str],
        config: Skill0Config | None = None,
    ) -> None:
        folder = Path(model).expanduser()
        self.model = str(folder.resolve() if folder.is_dir() else model)
        self.problem = problem
        self.out = Path(out).expanduser()
        self.config = config = config or Skill0Config()
        self._team = Team(config.device)
        epochs = config.warm_start_epochs if config.method == "distill" else 0
        self._warm_steps = ceil(epochs * len(problem.demonstrations) / config.tasks_per_update)
        self._steps = self._warm_steps + config.updates

    @property
    def is_main_process(self) -> bool:
        """Under `accelerate launch`, true in just the one process that writes the files."""
        return self._team.leads

    def train(self, *, progress: bool = True) -> Report:
        """Run to the end, and return what `report.json` holds."""
        team = self._team
        with ExitStack() as stack:
            with team.together():
                if team.leads:
                    stack.enter_context(claimed(self.out))
            stack.enter_context(_explaining_memory())
            checkpoint = latest_checkpoint(self.out)
            state = self._resumed(checkpoint) if checkpoint else None
            policy = Policy(self.model, self.config, team.device, checkpoint)
            check_problem(policy, self.problem, team)
            state = state or self._begun(policy)
            learner = Learner(policy, team, checkpoint)
            updater = Updater(policy, learner, self.problem, state.memory, team)
            shown = monitor(self.out, state.history, self._steps, progress=progress)
            show = stack.enter_context(shown) if team.leads else lambda: None
            while state.step < self._steps:
                self._advance(updater, state)
                show()
            return self._finish(policy, state)

    def _begun(self, policy: Policy) -> RunState:
        validation = evaluate(policy, self.problem, self.problem.validation, self._team)
        return RunState(
            model=self.model,
            config=self.config,
            data=self.problem.fingerprint,
            before=self._test(policy, validation),
            validation=validation,
            history=[{"step": 0} | validation.metrics],
        )

    def _resumed(self, checkpoint: Path) -> RunState:
        state = RunState.load(checkpoint)
        settings = self.config.model_dump(exclude=MACHINE_SETTINGS)
        was = state.config.model_dump() | {"model": state.model, "tasks or skills": state.data}
        now = settings | {"model": self.model, "tasks or skills": self.problem.fingerprint}
        if changed := [name for name in now if now[name] != was[name]]:
            raise DSRError(
                f"{self.out} holds another run, which differs in its {', '.join(changed)}. "
                "Train into a new folder, or repeat that run's settings to resume it."
            )
        return state

    def _advance(self, updater: Updater, state: RunState) -> None:
        """Make one step. Every few, validate and save."""
        started = perf_counter()
        updater.learner.pace(left=1 - state.step / self._steps)
        state.step += 1
        update = state.step - self._warm_steps
        if update < 1:
            metrics = updater.imitate(state.step)
        else:
            active = active_skills(self.config, update, state.validation.helpfulness)
            metrics = updater.reinforce(update, active)
        state.history.append({"step": state.step, **metrics, "seconds": perf_counter() - started})
        if all(row.get("skipped") for row in state.history[-_MAX_SKIPPED:]):
            raise DSRError(
                f"The loss was not finite {_MAX_SKIPPED} times in a row. No such step reached the "
                "weights. Lower the learning rate, or set bf16=False."
            )
        if state.step == self._steps:
            state.memory.root.clear()
        elif update % self.config.validate_every:
            return
        self._validate_and_save(updater, state)

    def _validate_and_save(self, updater: Updater, state: RunState) -> None:
        problem = self.problem
        state.validation = evaluate(updater.policy, problem, problem.validation, self._team)
        state.history[-1] |= state.validation.metrics
        with self._team.together():
            if self._team.leads:
                with new_checkpoint(self.out, state, self._manifest(state)) as folder:
                    updater.policy.network.save(folder)
                    updater.learner.save(folder)

    def _finish(self, policy: Policy, state: RunState) -> Report:
        manifest = self._manifest(state)
        report = Report.of(state, self._test(policy, state.validation), manifest)
        with self._team.together():
            if self._team.leads:
                settle(self.out, manifest)  # a crash may have come between the last save and this
                (self.out / REPORT_FILE).write_text(report.model_dump_json(indent=2), "utf-8")
        return report

    def _test(self, policy: Policy, validation: Evaluation) -> Evaluation:
        tasks = self.problem.test
        return evaluate(policy, self.problem, tasks, self._team) if tasks else validation

    def _manifest(self, state: RunState) -> SkillManifest:
        return state.validation.manifest(self.problem.bank, self.model, self.config.internalized_at)


@contextmanager
def _explaining_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise DSRError(
            "The device ran out of memory. Lower batch_tokens and run again, which goes on from "
            "the last checkpoint, or use a smaller model."
        ) from error
