"""Time an update against TRL's GRPOTrainer: one task, model, batch, adapter and precision.

    python -m benchmarks.training_speed [--model NAME] [--tasks 1] [--new-tokens 32]

Each trainer runs in a process of its own, and its first update is not counted. Every task has a
different skill, so only the rollouts of one group share a prompt, and every group has signal.
"""

import argparse
import json
import resource
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import torch

from langchain_dsr.agent import format_skills
from langchain_dsr.library import Skill, bundled_skills, load_library
from langchain_dsr.models.runtime import pick_device, pick_dtype
from langchain_dsr.training import DEMO_MODEL, Problem, Step, Task

GROUP = 8
QUESTION = "What should I do first, and why?"

Options = argparse.Namespace
Timed = tuple[list[float], float]  # the seconds of each update, and the mean prompt in tokens


def reward(reply: str) -> float:
    """Arbitrary, and different for each reply."""
    return zlib.crc32(reply.encode()) / 2**32


class OneTurn:
    def reset(self, task: Task) -> Step:
        return Step()

    def step(self, action: str) -> Step:
        return Step(reward=reward(action), done=True)


def skills(args: Options) -> list[Skill]:
    """The openings of the bundled skills."""
    chosen = load_library(bundled_skills()).skills[: args.tasks]
    return [Skill(id=s.name, name=s.name, body=s.body[: args.skill_characters]) for s in chosen]


def ours(args: Options, out: Path) -> Timed:
    from langchain_dsr.training import Skill0Config, Skill0Trainer

    tasks = [Task(instruction=QUESTION, skills=(skill.id,)) for skill in skills(args)]
    config = Skill0Config(
        method="always_on",
        updates=args.updates,
        tasks_per_update=args.tasks,
        group_size=GROUP,
        max_new_tokens=args.new_tokens,
        learning_rate=1e-5,
    )
    problem = Problem(OneTurn, skills(args), tasks, tasks)
    Skill0Trainer(args.model, problem, out, config).train(progress=False)
    rows = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()[1:]]
    assert all(row["groups_with_signal"] == 1 for row in rows)
    return [row["seconds"] for row in rows], fmean(row["prompt_tokens_per_step"] for row in rows)


def trl(args: Options, out: Path, **settings: Any) -> Timed:
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import PrinterCallback, TrainerCallback
    from trl import GRPOConfig, GRPOTrainer

    times: list[float] = []

    class Clock(TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            times.append(time.perf_counter())

        on_step_end = on_train_begin

    device, batch = pick_device(), args.tasks * GROUP
    micro = settings.pop("micro_batch", batch)
    question = {"role": "user", "content": QUESTION}
    chats = [[{"role": "system", "content": format_skills([s])}, question] for s in skills(args)]
    config = GRPOConfig(
        str(out),
        max_steps=args.updates,
        num_generations=GROUP,
        per_device_train_batch_size=micro,
        gradient_accumulation_steps=batch // micro,
        max_completion_length=args.new_tokens,
        learning_rate=1e-5,
        model_init_kwargs={"dtype": pick_dtype(device)},
        bf16=pick_dtype(device) == torch.bfloat16,
        use_cpu=device.type == "cpu",
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        report_to=[],
        **settings,
    )
    trainer = GRPOTrainer(
        args.model,
        lambda completions, **_: [reward(reply[0]["content"]) for reply in completions],
        config,
        Dataset.from_dict({"prompt": chats}),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"),
        callbacks=[Clock()],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    prompts = trainer.processing_class.apply_chat_template(chats, add_generation_prompt=True)
    return [b - a for a, b in pairwise(times)], fmean(map(len, prompts["input_ids"]))


TRAINERS: dict[str, tuple[Callable[..., Timed], dict[str, Any]]] = {
    "Skill0Trainer": (ours, {}),
    "TRL, whole batch": (trl, {"gradient_checkpointing": False}),
    "TRL, two rollouts a pass": (trl, {"gradient_checkpointing": False, "micro_batch": 2}),
    "TRL, two a pass, checkpointing": (trl, {"gradient_checkpointing": True, "micro_batch": 2}),
}


def measure(name: str, args: Options) -> str:
    """One row of the table."""
    trainer, settings = TRAINERS[name]
    with TemporaryDirectory() as out:
        seconds, tokens = trainer(args, Path(out), **settings)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = torch.cuda.max_memory_allocated() or usage.ru_maxrss * 1024
    cpu = usage.ru_utime + usage.ru_stime
    return f"| {name} | {tokens:.0f} | {median(seconds[1:]):.2f} | {peak / 1e9:.2f} | {cpu:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL)
    parser.add_argument("--tasks", type=int, default=1)
    parser.add_argument("--skill-characters", type=int, default=700)
    parser.add_argument("--new-tokens", type=int, default=32)
    parser.add_argument("--updates", type=int, default=3)
    args = parser.parse_args()
    print("| Trainer | Prompt tokens | Seconds an update | Peak GB | CPU seconds in all |")
    print("|---|---|---|---|---|")
    for name in TRAINERS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure, name, args).result(), flush=True)


if __name__ == "__main__":
    main()
