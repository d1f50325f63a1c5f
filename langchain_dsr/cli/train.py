"""`dsr train`."""

from pathlib import Path
from typing import Annotated

import typer

from langchain_dsr import training
from langchain_dsr.cli.terminal import say
from langchain_dsr.errors import DSRError
from langchain_dsr.training.settings_file import read_settings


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
    history: Annotated[
        int | None,
        typer.Option(help="Earlier turns to keep of a recorded conversation.", show_default="all"),
    ] = None,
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
    settings = read_settings(config) if config else {}
    settings |= {name: value for name, value in given.items() if value is not None}
    if render:
        settings["rendering"] = settings.get("rendering") or {}
    if traces:
        checked = training.Skill0Config(**settings)
        problem = training.traces_problem(traces, history=history, seed=checked.seed)
    else:
        checked = training.demo_config(**settings)
        problem = training.demo_problem(checked.seed)

    trainer = training.Skill0Trainer(model or training.DEMO_MODEL, problem, out, checked)
    report = trainer.train()
    if trainer.is_main_process:
        say(report.summary())
        say(f"The checkpoint, the manifest and report.json are in {out}.")
