"""The CPU time of each public feature of training, on a small input and on a large one.

    python -m benchmarks.training_features [data] [model]

`data` is export, loading and rendering. `model` is the trainer and the chat model that it leaves.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.tables import print_table
from langchain_dsr import training
from langchain_dsr.traces import Message, ModelCall, SkillUse
from langchain_dsr.traces.schema import Reward, RunEnd, RunStart

WORDS = "the order was late and we need to check why it has not left our depot yet".split()  # noqa: SIM905

Timings = Iterator[tuple[str, float]]


def prose(words: int, seed: object = 0) -> str:
    """About a token a word."""
    return " ".join(Random(str(seed)).choices(WORDS, k=words))


def seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def record(folder: Path, runs: int, words: int) -> Path:
    """Runs of one call each, ten to a skill, with a system prompt of so many words."""
    folder.mkdir()
    for number in range(runs):
        run, task, skill = {"run_id": str(number)}, f"Request {number}", f"skill-{number // 10}"
        prompt = [Message(role="system", content=prose(words)), Message(role="user", content=task)]
        used = SkillUse(id=skill, name=skill, hash=skill, text=prose(50, skill))
        reply = Message(role="assistant", content=prose(8, skill))
        records = [
            RunStart(task=task, **run),
            ModelCall(messages=prompt, skills=[used], reply=reply, **run),
            RunEnd(outcome="completed", **run),
            Reward(reward=1, **run),
        ]
        lines = "".join(each.model_dump_json() + "\n" for each in records)
        (folder / f"{number}.jsonl").write_text(lines, "utf-8")
    return folder


def data(folder: Path, large: bool) -> Timings:
    traces, out = record(folder / "traces", 5000 if large else 20, 1000), folder / "dataset"
    export, load, render = training.export_traces, training.traces_problem, training.render_context
    yield "Export 20 or 5,000 runs", seconds(lambda: export(traces, out))
    yield "Load the export as a problem", seconds(lambda: load(out))
    lines = [training.Line("skill", prose(20_000 if large else 200))]
    yield "Render 200 or 20,000 words", seconds(lambda: render(lines))


def model(folder: Path, large: bool) -> Timings:
    words, out = 2000 if large else 100, folder / "run"
    problem = training.traces_problem(record(folder / "traces", 10, words))
    config = training.Skill0Config(updates=1, warm_start_epochs=0, max_new_tokens=16)
    trainer = training.Skill0Trainer(training.DEMO_MODEL, problem, out, config)
    yield "Train one update, with two validations", seconds(lambda: trainer.train(progress=False))
    yield "Resume it", seconds(lambda: trainer.train(progress=False))

    chat = training.load_chat_model(out, max_new_tokens=32)
    request = "Tell a long story about order {}."
    opening = [HumanMessage(f"{prose(words)}\n{request.format(0)}")]
    turns = [[*opening, AIMessage("Which?"), HumanMessage(request.format(n))] for n in range(11)]
    yield "`invoke`", seconds(lambda: chat.invoke(opening))
    yield "`invoke`, the next turn", seconds(lambda: chat.invoke(turns[0]))
    yield "`ainvoke`, the next turn", seconds(lambda: asyncio.run(chat.ainvoke(turns[1])))
    yield "`batch` of 8 next turns", seconds(lambda: chat.batch(turns[2:10]))
    yield "`stream`, to the first text", seconds(lambda: next(chat.stream(turns[10])))


def main() -> None:
    for name in sys.argv[1:] or ("data", "model"):
        part, columns = {"data": data, "model": model}[name], []
        for large in (False, True):
            with TemporaryDirectory() as folder:
                columns.append(dict(part(Path(folder), large)))
        rows = ([feature, *(column[feature] for column in columns)] for feature in columns[0])
        print_table(["CPU seconds", "Small", "Large"], rows)


if __name__ == "__main__":
    main()
