"""Time CausalReranker against the published scoring loop, on random weights and real text.

    python -m benchmarks.reranker_speed LIBRARY tasks.jsonl requests.jsonl [--shape small]

It needs only torch and transformers. The tests use its random model and its published loop too.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean, median
from typing import Any

import torch
import transformers
import yaml
from tokenizers import AddedToken, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Tokenizer, Qwen3Config

from langchain_dsr.models.causal import CausalReranker

Pairs = Sequence[tuple[str, str]]

SHAPE_FIELDS = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "vocab_size",
)
SHAPES = {
    "0.6B": (28, 1024, 3072, 16, 8, 128, 151_936),
    # The vocabulary keeps its share of the weights, a quarter, so that it flatters neither side.
    "small": (7, 512, 1536, 8, 4, 128, 19_200),
    "tiny": (2, 64, 128, 4, 2, 32, 1000),
}

# The published recipe, spelled out apart from the product's so that each checks the other.
BEFORE = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and"
    ' the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n'
    "<|im_start|>user\n"
)
MIDDLE = (
    "<Instruct>: Given a coding task description, judge whether the skill document is relevant and"
    " useful for completing the task\n\n<Query>: {}\n\n<Document>: {}"
)
AFTER = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"


def save_random_qwen3(folder: Path, shape: str, corpus: Iterable[str], **settings: Any) -> str:
    """Save a random Qwen3, with a tokenizer of Qwen's kind trained on the corpus."""
    sizes: dict[str, Any] = dict(zip(SHAPE_FIELDS, SHAPES[shape], strict=True))
    trainer = trainers.BpeTrainer(
        vocab_size=sizes["vocab_size"] - 5,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend = Qwen2Tokenizer().backend_tokenizer
    template = [BEFORE, MIDDLE, AFTER] * 100 + ["yes", "no"] * 10_000  # so each answer is one token
    backend.train_from_iterator([*corpus, *template], trainer)
    learned = json.loads(backend.to_str())["model"]
    merges: list[Any] = [tuple(pair) for pair in learned["merges"]]
    tokenizer = Qwen2Tokenizer(learned["vocab"], merges)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in ("<think>", "</think>")])
    tokenizer.save_pretrained(folder)

    rope = {"rope_type": "default", "rope_theta": 1e6}
    defaults: dict[str, Any] = {"tie_word_embeddings": True, "rope_parameters": rope}
    config = Qwen3Config(**defaults | sizes | settings)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for name, weight in model.named_parameters():
        if "norm" in name:  # they start as ones, which would hide a lost or swapped weight
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    model.save_pretrained(folder)
    return str(folder)


class PublishedLoop:
    """Left-padded batches of eight through the stock model, with every logit at every position."""

    def __init__(self, folder: str, device: torch.device | str, dtype: torch.dtype) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        self.model.to(device)

    def ids(self, pairs: Pairs) -> list[list[int]]:
        before, after = self.tokenizer([BEFORE, AFTER])["input_ids"]
        room = 4096 - len(before) - len(after)
        texts = [MIDDLE.format(*pair) for pair in pairs]
        middles = self.tokenizer(texts, truncation=True, max_length=room)["input_ids"]
        return [before + middle + after for middle in middles]

    @torch.inference_mode()
    def score(self, pairs: Pairs, batch_size: int = 8) -> list[float]:
        yes, no = self.tokenizer.convert_tokens_to_ids(["yes", "no"])
        rows = self.ids(pairs)
        scores = []
        for start in range(0, len(rows), batch_size):
            padded = self.tokenizer.pad({"input_ids": rows[start : start + batch_size]})
            inputs = {
                key: torch.tensor(value).to(self.model.device) for key, value in padded.items()
            }
            logits = self.model(**inputs, use_cache=False).logits[:, -1].float()
            scores += (logits[:, yes] - logits[:, no]).tolist()
        return scores


def read_documents(library: Path, count: int) -> list[str]:
    """A seeded sample of the library's skills, in the published format."""
    files = sorted(library.rglob("SKILL.md"))
    documents = []
    for file in random.Random(0).sample(files, min(count, len(files))):
        with suppress(ValueError, TypeError, KeyError, yaml.YAMLError):
            _, header, body = re.split(r"(?m)^---\s*$", file.read_text("utf-8-sig"), maxsplit=2)
            fields = yaml.safe_load(header)
            description = fields["description"][:500]
            documents.append(f"{fields['name']} | {description} | {body.strip()[:2000]}")
    return documents


def timed(score: Callable[[Pairs], list[float]], pairs: Pairs) -> float:
    """Seconds for one call. It returns Python floats, so the device has finished."""
    start = time.perf_counter()
    score(pairs)
    return time.perf_counter() - start


def compare(
    ours: CausalReranker, published: PublishedLoop, exact: PublishedLoop, jobs: list[Pairs]
) -> dict[str, Any]:
    """Time both on each job in turn, and measure how far each is from float32 on the first two."""
    seconds = []
    for pairs in jobs:
        if ours.model.device.type != "cpu":  # some GPU kernels are planned anew for each shape
            published.score(pairs)
            ours.score(pairs)
        seconds.append((timed(published.score, pairs), timed(ours.score, pairs)))
    ratios = [theirs / mine for theirs, mine in seconds]
    prompts = [parts[0] for pairs in jobs for parts in ours.prompt.build(pairs)]
    checked = [pair for pairs in jobs[:2] for pair in pairs]
    truth = torch.tensor(exact.score(checked, batch_size=1))

    def error(score: Callable[[Pairs], list[float]]) -> float:
        return round((torch.tensor(score(checked)) - truth).abs().max().item(), 4)

    return {
        "queries": len(jobs),
        "mean prefix tokens": round(mean(len(prompt.prefix) for prompt in prompts)),
        "mean document tokens": round(mean(len(prompt.rest) for prompt in prompts)),
        "published ms, median": round(1000 * median(theirs for theirs, _ in seconds), 1),
        "ours ms, median": round(1000 * median(mine for _, mine in seconds), 1),
        "speed-up: least, median, most": [round(pick(ratios), 2) for pick in (min, median, max)],
        "float32 scores' standard deviation": round(truth.std().item(), 4),
        "largest error: published, ours": [error(published.score), error(ours.score)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("library", type=Path, help="a folder of skills")
    parser.add_argument("queries", type=Path, nargs="+", help='JSONL files of {"query": ...}')
    parser.add_argument("--shape", choices=SHAPES, default="0.6B")
    parser.add_argument("--sample", type=int, default=45, help="queries to take from each file")
    parser.add_argument("--device")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()

    # The tokenizer learns from other skills than those scored, or these would come out too short.
    documents = read_documents(options.library, 4000)
    corpus, pool = documents[len(documents) // 4 :], documents[: len(documents) // 4]
    if len(pool) < 50:
        parser.error(f"{options.library} must hold at least 200 skills as SKILL.md files")
    with tempfile.TemporaryDirectory() as scratch:
        folder = save_random_qwen3(Path(scratch), options.shape, corpus)
        ours = CausalReranker(folder, device=options.device)
        device, dtype = ours.model.device, ours.model.dtype
        published = PublishedLoop(folder, device, dtype)
        exact = PublishedLoop(folder, device, torch.float32)
        hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        print(f"{hardware}, {dtype}, {torch.get_num_threads()} threads, shape {options.shape}")
        print(f"torch {torch.__version__}, transformers {transformers.__version__}")
        for scorer in (published, ours):
            scorer.score([("warm up", pool[0])])
        for file in options.queries:
            draw = random.Random(0)
            lines = filter(str.strip, file.read_text("utf-8-sig").split("\n"))
            queries = [json.loads(line)["query"] for line in lines]
            queries = draw.sample(queries, min(options.sample, len(queries)))
            jobs: list[Pairs] = [[(q, text) for text in draw.sample(pool, 50)] for q in queries]
            print(file.name, flush=True)
            for label, figure in compare(ours, published, exact, jobs).items():
                print(f"  {label}: {figure}", flush=True)


if __name__ == "__main__":
    main()
