"""`dsr traces export`."""

from pathlib import Path
from typing import Annotated

import typer

from langchain_dsr import training
from langchain_dsr.cli.terminal import say


def export(
    traces: Annotated[Path, typer.Argument(help="The folder given to TraceRecorder.")],
    out: Annotated[Path, typer.Option(help="A new folder, or an earlier export to replace.")],
    validation: Annotated[
        float, typer.Option(help="The share of each skill's tasks to hold back.")
    ] = 0.2,
    seed: Annotated[int, typer.Option(help="Decides which tasks are held back.")] = 0,
) -> None:
    """Turn successful runs into data for `dsr train`, and into chat JSONL for TRL."""
    dataset = training.export_traces(traces, out, validation=validation, seed=seed)
    say(
        f"Wrote {len(dataset.train)} training runs, {len(dataset.validation)} validation runs "
        f"and {len(dataset.skills)} skill groups to {out}."
    )
    for reason, count in dataset.left_out.items():
        say(f"Runs left out, {reason}: {count}.")
    if dataset.rare_skills:
        say(f"Skills with too few tasks to validate: {len(dataset.rare_skills)}.")
