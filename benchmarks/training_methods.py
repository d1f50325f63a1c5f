"""Compare the four methods on the demo's problem, at equal rollouts.

    python -m benchmarks.training_methods OUT [--seeds 0 1 2]

Each run is `dsr train --demo --method M --seed N`. Finished runs in OUT are not repeated.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from langchain_dsr.training import DEMO_MODEL, Report, Skill0Trainer, demo_config, demo_problem

METHODS = {
    "distill": "Our default",
    "skill0": "Published SKILL0",
    "always_on": "Skills always on",
    "grpo": "Plain GRPO",
}


def train(folder: Path, method: str, seed: int) -> Report:
    """Train, unless that has been done."""
    if (folder / "report.json").exists():
        return Report.model_validate_json((folder / "report.json").read_text())
    config = demo_config(method=method, seed=seed)
    return Skill0Trainer(DEMO_MODEL, demo_problem(seed), folder, config).train()


def curve(folder: Path) -> dict[int, float]:
    """Validation success without skills, by update."""
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return {row["step"]: row["success_without_skills"] for row in rows if "helpfulness" in row}


def cell(values: list[float]) -> str:
    """The mean, and each seed's figure."""
    return f"{fmean(values):.2f} ({', '.join(f'{value:.2f}' for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = parser.parse_args()

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    table = ["| Method | Rollouts | Without skills | With skills |", "|---|---|---|---|"]
    for method, style in zip(args.methods, ("o-", "s--", "^-.", "x:"), strict=False):
        folders = {seed: args.out / f"{method}-{seed}" for seed in args.seeds}
        reports = [train(folder, method, seed) for seed, folder in folders.items()]
        without = cell([report.after.success_without_skills for report in reports])
        with_ = cell([report.after.success_with_skills for report in reports])
        table.append(f"| {METHODS[method]} | {reports[0].rollouts:,} | {without} | {with_} |")
        curves = [curve(folder) for folder in folders.values()]
        mean = [fmean(each[step] for each in curves) for step in curves[0]]
        axes.plot(list(curves[0]), mean, style, label=METHODS[method])
    axes.set(xlabel="update", ylabel="validation success without skills", ylim=(-0.03, 1.03))
    axes.legend(frameon=False)
    figure.savefig(args.out / "methods.png", dpi=120)
    print("\n".join(table))


if __name__ == "__main__":
    main()
