"""Show a run as it goes: a progress bar, JSON Lines, TensorBoard and a plot."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch.utils.tensorboard import SummaryWriter

Row = dict[str, Any]


@contextmanager
def monitor(
    run: Path, history: list[Row], steps: int, *, progress: bool
) -> Iterator[Callable[[], None]]:
    """Yield a function to call whenever the history has grown.

    The files begin again from the history given, so steps that a crash undid do not show twice.
    """
    console = Console(stderr=True, quiet=not progress, highlight=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        (run / "metrics.jsonl").open("w", encoding="utf-8", buffering=1) as log,
        SummaryWriter(str(run / "tensorboard"), purge_step=0) as board,
        Progress(*columns, console=console, transient=True, disable=not progress) as bar,
    ):
        task = bar.add_task("Training", total=steps, completed=history[-1]["step"])

        def show(rows: Sequence[Row]) -> None:
            for row in rows:
                log.write(json.dumps(row) + "\n")
                for name, value in _scalars(row).items():
                    board.add_scalar(name, value, row["step"])
            bar.update(task, completed=row["step"])
            if "success_with_skills" in row:
                board.flush()
                plot_success(history).savefig(run / "success.png", dpi=120)
                console.print(
                    f"Step {row['step']} of {steps}: success is {row['success_with_skills']:.2f} "
                    f"with skills and {row['success_without_skills']:.2f} without."
                )

        show(history)
        yield lambda: show(history[-1:])


def plot_success(rows: Sequence[Row]) -> Figure:
    """Validation success with and without skills, over how many skills were active."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    validated = [row for row in rows if "success_with_skills" in row]
    for side, style in (("with", "s--"), ("without", "o-")):
        success = [row[f"success_{side}_skills"] for row in validated]
        axes.plot([row["step"] for row in validated], success, style, label=f"{side} skills")
    share = [
        len(row.get("active_skills", ())) / max(len(rows[0]["helpfulness"]), 1) for row in rows
    ]
    steps = [row["step"] for row in rows]
    axes.fill_between(steps, share, step="pre", color="0.9", label="share of skills active")
    axes.set(xlabel="step", ylabel="validation success", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _scalars(row: Row) -> dict[str, float]:
    skills = {f"helpfulness/{id_}": delta for id_, delta in row.get("helpfulness", {}).items()}
    return {k: v for k, v in row.items() if isinstance(v, int | float) and k != "step"} | skills
