"""A real small model's task success with no skills, top-k, ours, and only the right skills.

    python -m benchmarks.agent_success [--tasks 50] [--model NAME]

Each of the 160 one-line skills gets a command drawn at random, which no model can guess. A request
needs one skill or two. The model, in a real agent, gives as many commands, and succeeds only if
they are exactly the right ones.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, dynamic_prompt
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from transformers import AutoModelForCausalLM

from benchmarks.agent_setup import MODEL, difference
from benchmarks.routing_setup import DATA
from benchmarks.tables import print_table
from langchain_dsr import DSRMiddleware, DSRRetriever, format_skills
from langchain_dsr.evaluation import Query, load_queries
from langchain_dsr.library import Skill
from langchain_dsr.models.loading import load_pretrained
from langchain_dsr.models.runtime import pick_device

SYSTEM = "Reply with the command that does what the user asks."
WORDS = "amber birch cedar delta ember fjord grove heron iris jade kelp lotus maple nova onyx pine"


class LocalModel(BaseChatModel):
    """Decodes greedily. Its reply is begun for it, as a model this small keeps no format."""

    network: Any
    tokenizer: Any
    commands: int = 1
    prompt_tokens: int = 0

    @property
    def _llm_type(self) -> str:
        return "local"

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        prompt = self.tokenizer.apply_chat_template(
            convert_to_openai_messages(messages), add_generation_prompt=True, tokenize=False
        )
        self.prompt_tokens = len(self.tokenizer.encode(prompt))
        reply = ""
        for opening in ["Run `", "` and then run `"][: self.commands]:
            reply += opening
            inputs = self.tokenizer(prompt + reply, return_tensors="pt").to(self.network.device)
            ids = self.network.generate(**inputs, max_new_tokens=8, do_sample=False)
            reply += self.tokenizer.decode(ids[0, inputs.input_ids.shape[1] :]).partition("`")[0]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(reply + "`"))])


def write_library(folder: Path) -> dict[str, str]:
    """Return each skill's command."""
    rows = list(map(json.loads, (DATA / "one-liners/skills.jsonl").read_text("utf-8").splitlines()))
    names = [f"{first} {second}" for first in WORDS.split() for second in WORDS.split()]
    commands = dict(
        zip((row["id"] for row in rows), random.Random(0).sample(names, len(rows)), strict=True)
    )
    for row in rows:
        (folder / row["id"]).mkdir(parents=True)
        header = json.dumps({key: row[key] for key in ("name", "description")})
        body = f"{row['description']}\nRun `ops {commands[row['id']]}`"
        (folder / row["id"] / "SKILL.md").write_text(f"---\n{header}\n---\n{body}\n", "utf-8")
    return {id_: f"ops {command}" for id_, command in commands.items()}


def given(choose: Callable[[str], list[Skill]]) -> Any:
    """Middleware that puts the chosen skills in the same wrapper as ours."""

    @dynamic_prompt
    def prompt(request: ModelRequest) -> str:
        return f"{SYSTEM}\n\n{format_skills(choose(request.messages[-1].text))}".strip()

    return prompt


def rows(
    model: LocalModel, retriever: DSRRetriever, commands: dict[str, str], tasks: list[Query]
) -> Iterator[list[object]]:
    gold = {task.query: sorted(task.gold) for task in tasks}
    methods = {
        "no skills": given(lambda text: []),
        "top-k": given(lambda text: list(retriever.rank(text).skills[: retriever.k])),
        "top-k, k told": given(lambda text: retriever.rank(text).skills[: len(gold[text])]),
        "ours": DSRMiddleware(retriever, tools=False),
        "the right skills": given(lambda text: list(map(retriever.get_skill, gold[text]))),
    }
    won: dict[str, list[bool]] = {name: [] for name in methods}
    for name, middleware in methods.items():
        agent = create_agent(model, system_prompt=SYSTEM, middleware=[middleware])
        tokens = []
        for task in tasks:
            model.commands = len(task.gold)
            reply = agent.invoke({"messages": task.query})["messages"][-1].text
            won[name].append(set(reply.split("`")[1::2]) == {commands[id_] for id_ in task.gold})
            tokens.append(model.prompt_tokens)
        gain = difference(won[name], won["top-k"]) if name == "ours" else ""
        yield [model.commands, name, float(mean(won[name])), round(mean(tokens)), gain]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=50, help="of each kind")
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    network, tokenizer = load_pretrained(AutoModelForCausalLM, args.model, pick_device())
    model = LocalModel(network=network, tokenizer=tokenizer)
    kinds = [load_queries(DATA / f"one-liners/{name}.jsonl") for name in ("singles", "pairs")]
    samples = [random.Random(0).sample(kind, args.tasks) for kind in kinds]
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "skills")
        commands = write_library(library)
        retriever = DSRRetriever.from_directory(library, index_dir=Path(scratch, "index"))
        print_table(
            ["Skills needed", "In the prompt", "Success", "Prompt tokens", "Gain on top-k"],
            (row for tasks in samples for row in rows(model, retriever, commands, tasks)),
        )


if __name__ == "__main__":
    main()
