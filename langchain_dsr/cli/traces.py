"""`dsr traces`: list, show, reward and stats."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from langchain_dsr.cli.terminal import console, print_json, printable, say, table

if TYPE_CHECKING:
    from langchain_dsr.traces import Message, Trace

app = typer.Typer(help="Look at recorded runs, and reward them.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(help="The folder given to TraceRecorder, or one file.")]
Run = Annotated[str, typer.Argument(help="A run's id, or a part that only it has.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

TASK_CHARS = 100


@app.command("list")
def list_runs(traces: Folder, as_json: AsJson = False) -> None:
    """List the runs, oldest first."""
    from langchain_dsr.traces import iter_traces

    runs: list[dict[str, Any]] = [
        trace.model_dump(mode="json", include={"run_id", "started", "outcome", "reward", "task"})
        | {"calls": len(trace.calls), "skills": list(dict.fromkeys(s.id for s in trace.skills))}
        for trace in iter_traces(traces)
    ]
    runs.sort(key=lambda run: run["started"])
    if as_json:
        return print_json(runs)
    # Lines, not a table: a narrow terminal would fold the ids, which are there to be copied.
    for run in runs:
        print(printable(_entry(run)))  # rich would take longer than reading the runs
    say(f"Runs in {traces}: {len(runs)}.")


@app.command()
def show(traces: Folder, run: Run, as_json: AsJson = False) -> None:
    """Show a run, call by call. --json has the whole prompts too."""
    from langchain_dsr.traces import find_trace

    trace = find_trace(traces, run)
    if as_json:
        return print_json(trace.model_dump(mode="json"))
    for line in _story(trace):
        say(line)


@app.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a number
def reward(
    traces: Folder,
    run: Run,
    value: Annotated[float, typer.Argument(help="From 0.5 up is a success.")],
) -> None:
    """Attach a reward to a run, in place of any earlier one."""
    from langchain_dsr.traces import add_reward

    add_reward(traces, run, value)
    say(f"Run {run} has the reward {value:g}.")


@app.command()
def stats(traces: Folder, as_json: AsJson = False) -> None:
    """Report use and success for each skill."""
    from langchain_dsr.traces import iter_traces, skill_stats

    rows = [asdict(row) for row in skill_stats(iter_traces(traces))]
    if as_json:
        return print_json(rows)
    if not rows:
        return say(f"No run in {traces} loaded a skill.")
    headers = ["skill", "runs", "rewarded", "success", "mean reward", "other runs", "versions"]
    console.print(table(headers, (list(map(_number, row.values())) for row in rows)))


def _entry(run: dict[str, Any]) -> str:
    started = run["started"][:19].replace("T", " ")
    return (
        f"{run['run_id']}  {started}  {run['outcome']}  reward {_number(run['reward'])}\n"
        f"  {' '.join(run['task'].split())[:TASK_CHARS]}\n"
        f"  calls: {run['calls']}  skills: {', '.join(run['skills']) or 'none'}"
    )


def _story(trace: "Trace") -> Iterator[str]:
    yield f"Run {trace.run_id}: {trace.outcome}, reward {_number(trace.reward)}"
    yield f"Task: {trace.task}"
    for number, call in enumerate(trace.calls, 1):
        usage = (
            f"{call.usage.input_tokens} in, {call.usage.output_tokens} out" if call.usage else ""
        )
        facts = [call.agent, call.purpose, call.model, usage, f"{call.seconds:.2f} s"]
        yield f"\nCall {number}: {', '.join(filter(None, facts))}"
        for skill in call.skills:
            scores = "".join(f", {name} {score:.2f}" for name, score in skill.scores.items())
            yield f"  skill: {skill.id} ({skill.reason}, {skill.shown}{scores})"
        for message in filter(None, [call.reply, *call.tool_results]):
            yield from _message(message)
        if call.error:
            yield f"  error: {call.error}"
    if trace.error:
        yield f"\nError: {trace.error}"


def _message(message: "Message") -> Iterator[str]:
    if message.content:
        yield f"  {message.role}: " + message.content.strip().replace("\n", "\n    ")
    for call in message.tool_calls:
        yield f"  calls: {call.name}({', '.join(f'{k}={v!r}' for k, v in call.args.items())})"


def _number(value: object) -> object:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else value
