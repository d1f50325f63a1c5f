"""CPU time of the agent and trace features, on small and large inputs.

    python -m benchmarks.agent_speed [--runs 100000]

Routing has its own benchmark, so the turns here need none, but for `search_skills`.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, product
from pathlib import Path
from statistics import median
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode

from benchmarks.synthetic import write_skill
from benchmarks.tables import print_table
from langchain_dsr import DSRMiddleware, DSRRetriever, SkillLoaderNode, SkillState, TraceRecorder
from langchain_dsr.library import bundled_skills
from langchain_dsr.traces import add_reward, find_trace, read_traces

PROSE = "Rotate the token monthly, then check the logs (see https://example.com/a?b=1). " * 6
SKILLS = {"1.5 KB": "docker-images", "1.9 MB": "big"}
TURNS = 1, 1000


class Model(FakeListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self


def milliseconds(actions: dict[Any, Callable[[], object]], rounds: int = 25) -> dict[Any, float]:
    """Median CPU times, child processes included. The actions take turns, to share the noise."""

    def clock() -> float:
        return time.process_time() + sum(os.times()[2:4])

    times = defaultdict(list)
    for _, (name, action) in product(range(rounds), actions.items()):
        began = clock()
        action()
        times[name].append((clock() - began) * 1000)
    return {name: median(own) for name, own in times.items()}


def history(turns: int) -> list[BaseMessage]:
    replies = [AIMessage(f"{n} {PROSE}", id=f"a{n}") for n in range(turns)]
    return [m for n, reply in enumerate(replies) for m in (reply, HumanMessage("ok", id=f"u{n}"))]


def agent_rows(retriever: DSRRetriever, scratch: Path) -> Iterator[list[object]]:
    model, recorder = Model(responses=["Done."]), TraceRecorder(scratch / "timed")

    def agent(skill: str) -> Any:
        return create_agent(model, middleware=[DSRMiddleware(retriever, pinned=skill)])

    def graph(skill: str) -> Any:
        node = SkillLoaderNode(retriever, pinned=skill)
        return StateGraph(SkillState).add_node("skills", node).add_edge(START, "skills").compile()

    contenders = {
        "an agent without skills": create_agent(model),
        **{f"middleware, skill of {size}": agent(skill) for size, skill in SKILLS.items()},
        "middleware and recorder": agent("docker-images").with_config(callbacks=[recorder]),
        "the node alone in a graph": graph("docker-images"),
    }
    with asyncio.Runner() as loop:
        ways = [
            lambda runnable, state: runnable.invoke(state),
            lambda runnable, state: loop.run(runnable.ainvoke(state)),
            lambda runnable, state: list(runnable.stream(state, stream_mode="messages")),
        ]
        columns = [
            milliseconds({name: partial(way, each, state) for name, each in contenders.items()})
            for state in ({"messages": history(turns)} for turns in TURNS)
            for way in ways
        ]
    return ([name, *(column[name] for column in columns)] for name in contenders)


def tool_rows(retriever: DSRRetriever) -> Iterable[tuple[str, float]]:
    tools = ToolNode(SkillLoaderNode(retriever, tools=True).tools)
    graph = StateGraph(SkillState).add_node("tools", tools).add_edge(START, "tools").compile()

    def call(name: str, **args: object) -> None:
        graph.invoke(
            {"messages": AIMessage("", tool_calls=[{"name": name, "args": args, "id": ""}])}
        )

    starts = count()  # a page that was not read before
    actions = {"search_skills": partial(call, "search_skills", query="Plot revenue")}
    for size, skill in SKILLS.items():
        read = partial(call, "read_skill_file", skill=skill)
        actions[f"load_skill, {size}"] = partial(call, "load_skill", skill=skill)
        actions[f"read_skill_file, {size}"] = lambda read=read: read(start=next(starts))
    return milliseconds(actions).items()


def write_traces(retriever: DSRRetriever, folder: Path, runs: int, joined: bool) -> str:
    """Copies of a real run, each with its own id and task. Return the last id."""
    recorder = TraceRecorder(folder, reward=lambda trace: 1)
    skills = DSRMiddleware(retriever, pinned="regex", tools=False)
    agent = create_agent(Model(responses=[PROSE]), middleware=[skills])
    agent.invoke({"messages": "Hello NUMBER"}, {"callbacks": [recorder]})
    (first,) = folder.iterdir()
    text = first.read_text()
    first.unlink()
    for id_ in (f"run-{number:07}" for number in range(runs)):
        with (folder / f"{'all' if joined else id_}.jsonl").open("a") as file:
            file.write(text.replace(first.stem, id_).replace("NUMBER", id_))
    return id_


def trace_times(folder: Path, id_: str) -> dict[str, float]:
    def dsr(command: str, *arguments: str) -> None:
        line = [sys.executable, "-m", "langchain_dsr", "traces", command, str(folder), *arguments]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

    actions = {
        "read_traces": partial(read_traces, folder),
        "find_trace": partial(find_trace, folder, id_),
        "add_reward": partial(add_reward, folder, id_, 1),
        "dsr traces list": partial(dsr, "list"),
        "dsr traces show, by part of an id": partial(dsr, "show", id_[-7:]),
        "dsr traces stats": partial(dsr, "stats"),
        "dsr traces export": partial(dsr, "export", "--out", f"{folder}-export"),
    }
    return {name: ms / 1000 for name, ms in milliseconds(actions, rounds=1).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="in the large trace folders")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        library = shutil.copytree(bundled_skills(), scratch / "skills")
        write_skill(library, "big", "A long manual.", f"## Step\n\n{PROSE}\n\n" * 3900)
        retriever = DSRRetriever.from_directory(library, scratch / "index")
        ways = [f"{way}, {2 * n:,} messages" for n in TURNS for way in ("sync", "async", "stream")]
        print_table(["A turn, ms", *ways], agent_rows(retriever, scratch))
        print_table(["Tool", "ms"], tool_rows(retriever))
        cases = {
            "10 runs": (10, False),
            f"{runs:,} runs": (runs, False),
            "in one file": (runs, True),
        }
        times = [
            trace_times(scratch / title, write_traces(retriever, scratch / title, *case))
            for title, case in cases.items()
        ]
        print_table(["Seconds", *cases], ([row, *(t[row] for t in times)] for row in times[0]))


if __name__ == "__main__":
    main()
