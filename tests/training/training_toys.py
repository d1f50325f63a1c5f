"""Tiny random models and a toy problem. As a script, it trains one on the other."""

import json
import os
import signal
import sys
from itertools import count

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from langchain_dsr.library import Skill
from langchain_dsr.training import Problem, Skill0Config, Skill0Trainer, Step, Task

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<|im_end|>", "<|im_start|>", "<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
SIZES = {
    "vocab_size": 256 + len(SPECIAL),
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "initializer_range": 0.2,
    "bos_token_id": None,
    "eos_token_id": 0,
    "pad_token_id": 0,
}


def save_tokenizer(folder):
    """One token a byte."""
    pieces = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    raw = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    raw.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    raw.decoder = decoders.ByteLevel()
    raw.add_special_tokens(SPECIAL)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=raw, eos_token=SPECIAL[0], pad_token=SPECIAL[0], chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(folder)


def save_model(folder, config=None, auto=AutoModelForCausalLM):
    torch.manual_seed(0)
    auto.from_config(config or LlamaConfig(**SIZES)).save_pretrained(folder)
    save_tokenizer(folder)
    return str(folder)


class Coin:
    """Lasts `data["steps"]` steps, and is won by about half of all random replies."""

    def reset(self, task):
        self.left = task.data.get("steps", 1)
        return Step("Go.")

    def step(self, action):
        self.left -= 1
        won = sum(action.encode()) % 2 == 0
        return Step("More.") if self.left else Step(reward=won, done=True, success=won)


class Letters(Coin):
    """Pays for a letter, which a random model writes one time in five."""

    def step(self, action):
        return Step(reward=action.isascii() and action.isalpha(), done=True)


def toy_problem(environment=Coin, **changes):
    """Tasks of one step and of three, so that processes get unequal work."""
    skills = [Skill(id=f"toy/{name}", name=name, body=f"Tip {name}.") for name in ("a", "b")]

    def tasks(word):
        return [
            Task(instruction=f"{word} {n}", skills=(skill.id,), data={"steps": 1 + 2 * number})
            for n in range(2)
            for number, skill in enumerate(skills)
        ]

    given = {"skills": skills, "train": tasks("Do"), "validation": tasks("Try")}
    return Problem(environment, **given | changes)


def toy_config(**changes):
    settings = {
        "updates": 4,
        "tasks_per_update": 3,
        "group_size": 4,
        "validate_every": 2,
        "max_new_tokens": 3,
        "lora_rank": 4,
        "learning_rate": 1e-2,
        "bf16": False,
        "device": "cpu",
    }
    return Skill0Config(**settings | changes)


def train(model, out, settings, fatal_operation=None):
    """Train, or kill -9 this process at the numbered operation on a file of the run."""
    numbers = count()

    def watch(event, args):
        writes = event in {"os.rename", "os.remove", "os.rmdir"}
        if (writes or (event == "open" and out in str(args[0]))) and next(
            numbers
        ) == fatal_operation:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    Skill0Trainer(model, toy_problem(), out, toy_config(**settings)).train(progress=False)


if __name__ == "__main__":
    train(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
