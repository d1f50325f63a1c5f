"""Feed rendered context to a real vision-language model: tokens, and updates.

    python -m benchmarks.training_vision OUT

It needs the `textworld` extra. The context is a TextWorld game's skills and its walkthrough.
"""

import argparse
import json
from pathlib import Path

import textworld
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from safetensors.torch import load_file

from langchain_dsr.agent import format_skills
from langchain_dsr.library import load_library
from langchain_dsr.models.runtime import pick_device
from langchain_dsr.training import (
    Conversation,
    Problem,
    Skill0Config,
    Skill0Trainer,
    TextWorldEnvironment,
    demo_config,
    demo_problem,
    render_context,
)
from langchain_dsr.training.conversation import Line, plain_turns
from langchain_dsr.training.environments.textworld import SKILLS, textworld_task
from langchain_dsr.training.policy import Policy

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def count_tokens(out: Path) -> None:
    """Print what the last step of a game costs at each compression, and save its images."""
    task = textworld_task(out / "games", "cook", seed=1)
    game = TextWorldEnvironment()
    opening = f"{task.instruction}\n\n{game.reset(task).observation}"
    messages: list[BaseMessage] = [HumanMessage(opening)]
    for command in textworld.Game.load(task.data["game"].replace(".z8", ".json")).walkthrough[:-1]:
        messages += [AIMessage(command), HumanMessage(str(game.step(command).observation))]
    game.close()
    conversation = Conversation(messages)
    skills = [s for s in load_library(SKILLS).skills if s.name in ("general", "cook")]
    lines = [Line("skill", format_skills(skills)), *plain_turns(conversation)[1][1:-1]]

    as_text = Policy(MODEL, Skill0Config(), pick_device()).prompter.prompt(conversation, skills)
    policy = Policy(MODEL, Skill0Config(rendering={}), pick_device())
    print("| Context | Image | Visual tokens | Whole prompt |\n|---|---|---|---|")
    print(f"| text | | 0 | {len(as_text.tokens)} |")
    for factor in range(1, 6):
        prompt = policy.prompter.prompt(conversation, skills, factor)
        image = render_context(lines, factor)
        image.save(out / f"context-{factor}.png")
        visual = len(next(iter(prompt.patches.values())).features())  # as the encoder returns them
        print(
            f"| c = {factor} | {image.width} x {image.height} | {visual} | {len(prompt.tokens)} |"
        )


def update(out: Path) -> None:
    """Train on two of the demo's machines, with skills and history in the image."""
    demo = demo_problem(0)
    two = {task.skills for task in demo.train[:2]}
    train, validation = ([t for t in ts if t.skills in two] for ts in (demo.train, demo.validation))
    problem = Problem(demo.environment, demo.skills[1:], train, validation)
    config = demo_config(
        rendering={"font_size": 14},
        updates=30,
        tasks_per_update=4,
        validate_every=10,
        max_new_tokens=16,
        learning_rate=2e-3,
    )
    report = Skill0Trainer(MODEL, problem, out / "run", config).train()
    shown = ("success", "visual_tokens_per_step", "compression", "gradient_norm", "seconds")
    for row in map(json.loads, (out / "run" / "metrics.jsonl").read_text().splitlines()):
        if "success" in row:
            print(row["step"], {name: round(row[name], 2) for name in shown})
    (adapter,) = (out / "run").glob("checkpoint-*/adapter_model.safetensors")
    moved = [bool(w.any()) for name, w in load_file(adapter).items() if "lora_B" in name]
    print(f"{sum(moved)} of {len(moved)} adapters moved.")
    print(report.model_dump_json(indent=1, exclude={"before": {"skills"}, "after": {"skills"}}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    folder = parser.parse_args().out.resolve()
    count_tokens(folder)
    update(folder)
