"""Prompt tokens, state bytes and added time, beside deepagents' SkillsMiddleware.

    python -m benchmarks.agent_cost LIBRARY INDEX requests.jsonl

Each request starts a thread in which a scripted model calls a tool several times. What the same
agent costs with no middleware is subtracted. Time is the process's CPU time.
"""

import json
import logging
import random
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from deepagents.backends import FilesystemBackend
from deepagents.middleware.skills import SkillsMiddleware
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.agent_setup import library_arguments, real_tokens
from benchmarks.tables import print_table
from langchain_dsr import DSRMiddleware, DSRRetriever
from langchain_dsr.evaluation import load_queries

CALLS = 12  # model calls in a thread


@tool
def work() -> str:
    """Do a step of the task."""
    return "ok"


class Stopwatch(BaseChatModel):
    """Notes when it is called, and with what. It converts tool schemas as a provider would."""

    times: list[float]
    prompt: str = ""

    @property
    def _llm_type(self) -> str:
        return "stopwatch"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        self.times.append(time.process_time())
        calls = [{"name": "work", "args": {}, "id": str(len(self.times))}]
        if len(self.times) == CALLS:
            self.prompt, calls = messages[0].text + json.dumps(options["tools"]), []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


class Cost(NamedTuple):
    tokens: int
    state_bytes: int
    first_ms: float
    later_ms: float


class Contender:
    def __init__(self, *middleware: Any) -> None:
        self.model, self.saver = Stopwatch(times=[]), InMemorySaver()
        self.agent = create_agent(
            self.model,
            [work],
            system_prompt="Help.",
            middleware=middleware,
            checkpointer=self.saver,
        )
        self.counted: dict[str, int] = {}

    def run(self, request: str) -> Cost:
        thread = {"configurable": {"thread_id": "1"}}
        self.model.times.clear()
        began = time.process_time()
        self.agent.invoke({"messages": request}, thread)
        state = self.saver.get(thread)["channel_values"]
        own = {key: value for key, value in state.items() if key != "messages"}
        self.saver.delete_thread("1")
        times, prompt = self.model.times, self.model.prompt
        if prompt not in self.counted:
            self.counted[prompt] = real_tokens()(prompt)
        return Cost(
            self.counted[prompt],
            len(self.saver.serde.dumps_typed(own)[1]),
            (times[0] - began) * 1000,
            float(np.median(np.diff(times)[1:])) * 1000,
        )


def copy_skills(files: Sequence[Path], folders: Sequence[Path]) -> None:
    for file, folder in zip(files, folders, strict=True):
        folder.mkdir(parents=True)
        shutil.copy(file, folder)


def compare(
    retriever: DSRRetriever, flat: Path, requests: Sequence[str], peer_runs: int
) -> Iterator[tuple[str, Cost]]:
    bare, ours = Contender(), Contender(DSRMiddleware(retriever))
    backend = FilesystemBackend(root_dir=flat, virtual_mode=True)
    peer = Contender(SkillsMiddleware(backend=backend, sources=["/"]))
    for contender in (bare, ours):
        contender.run("Warm up the models")
    for name, contender, asked in [
        ("ours", ours, requests),
        ("deepagents", peer, requests[:peer_runs]),
    ]:
        added = np.array([np.subtract(contender.run(text), bare.run(text)) for text in asked])
        yield (
            name,
            Cost(*added[:, :2].mean(axis=0).round().astype(int), *np.median(added[:, 2:], axis=0)),
        )


def main() -> None:
    parser = library_arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[20, 2000])
    parser.add_argument("--requests", type=int, default=20)
    args = parser.parse_args()
    logging.getLogger("deepagents").setLevel(logging.CRITICAL)  # it warns of each untidy skill

    queries = [query for path in args.queries for query in load_queries(path)][: args.requests]
    # Every size holds the skills that the requests need, so that ours has something to load.
    gold = {id_ for query in queries for id_ in query.gold}
    files = sorted(args.library.rglob("SKILL.md"))
    random.Random(0).shuffle(files)
    files.sort(key=lambda file: file.parent.relative_to(args.library).as_posix() not in gold)

    def rows() -> Iterator[list[object]]:
        for size in [*args.sizes, len(files)]:
            with tempfile.TemporaryDirectory() as scratch:
                some, library, index = files[:size], args.library, args.index
                if size < len(files):
                    library, index = Path(scratch, "skills"), Path(scratch, "index")
                    copy_skills(some, [library / f.parent.relative_to(args.library) for f in some])
                    shutil.copytree(args.index, index)
                flat = Path(scratch, "flat")  # deepagents looks only one folder deep
                copy_skills(some, [flat / f"{f.parent.name}-{n}" for n, f in enumerate(some)])
                retriever = DSRRetriever.from_directory(
                    library, index_dir=index, replace=index != args.index
                )
                while not retriever.index.version():  # just after a sync, nothing is cached
                    time.sleep(0.2)
                requests = [query.query for query in queries]
                for name, cost in compare(
                    retriever, flat, requests, peer_runs=max(1, 6000 // size)
                ):
                    yield [size, name, *cost, f"{cost.later_ms / cost.first_ms:.1%}"]

    header = ["Skills", "Middleware", "Prompt tokens", "State bytes", "First call, ms"]
    print_table([*header, "Later call, ms", "Later / first"], rows())


if __name__ == "__main__":
    main()
