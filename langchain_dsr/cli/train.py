"""`dsr train`."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from langchain_dsr import training
from langchain_dsr.errors import DSRError


def train(
    out: Annotated[Path, typer.Option(help="The run's folder. Run again to resume.")],
    traces: Annotated[
        Path | None, typer.Option(help="Learn from these traces, or from an export of them.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Learn made-up procedures, in minutes on a CPU.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(help="On Hugging Face, or a folder.", show_default="SmolLM2-135M-Instruct"),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="distill, skill0 (as published), always_on or grpo.", show_default="distill"
        ),
    ] = None,
    updates: Annotated[int | None, typer.Option(help="Batches of rollouts to learn from.")] = None,
    render: Annotated[
        bool, typer.Option("--render", help="Feed skills and history as an image.")
    ] = False,
    seed: Annotated[int | None, typer.Option(show_default="0")] = None,
    config: Annotated[
        Path | None, typer.Option(help="A YAML or JSON file of any other Skill0Config settings.")
    ] = None,
) -> None:
    """Train a model to work without its skills."""
    if demo == (traces is not None):
        raise DSRError("Say what to learn from: either --traces DIR or --demo.")
    given = {"method": method, "updates": updates, "seed": seed}
    settings = _read_settings(config) if config else {}
    settings |= {name: value for name, value in given.items() if value is not None}
    if render:
        settings["rendering"] = settings.get("rendering") or {}
    if traces:
        checked = training.Skill0Config(**settings)
        problem = training.traces_problem(traces, seed=checked.seed)
    else:
        checked = training.demo_config(**settings)
        problem = training.demo_problem(checked.seed)

    trainer = training.Skill0Trainer(model or training.DEMO_MODEL, problem, out, checked)
    report = trainer.train()
    if not trainer.is_main_process:
        return
    before, after = report.before, report.after
    typer.echo(
        f"Success without skills: {before.success_without_skills:.2f} before, "
        f"{after.success_without_skills:.2f} after.\n"
        f"Prompt tokens per step: {before.prompt_tokens_per_step:.0f} with skills, "
        f"{after.prompt_tokens_per_step:.0f} without.\n"
        f"Internalized {len(report.internalized)} of {len(problem.bank.skills)} skills. "
        f"The checkpoint, the manifest and report.json are in {out}."
    )


def _read_settings(file: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(file.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise DSRError(f"The settings in {file} cannot be read: {error}") from error
    if not isinstance(settings, dict):
        raise DSRError(f"{file} must hold settings by name, such as `learning_rate: 0.001`.")
    return _plain_keys(settings)


def _plain_keys(settings: dict[Any, Any]) -> dict[str, Any]:
    return {
        str(key).lower().replace("-", "_"): _plain_keys(value) if isinstance(value, dict) else value
        for key, value in settings.items()
    }
