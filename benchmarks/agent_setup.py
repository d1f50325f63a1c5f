"""What the agent benchmarks share: their arguments, queries, tokenizer and tables."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from transformers import AutoTokenizer

DATA = Path(__file__).parent / "data"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Query(NamedTuple):
    text: str
    gold: frozenset[str]


def library_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("library", type=Path)
    parser.add_argument("index", type=Path, help="the library's index")
    parser.add_argument("queries", type=Path, nargs="+", help="JSONL with query and gold")
    return parser


def read_queries(path: Path) -> list[Query]:
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    return [Query(row["query"], frozenset(row["gold"])) for row in rows]


@cache
def real_tokens() -> Callable[[str], int]:
    tokenizer = AutoTokenizer.from_pretrained(MODEL).backend_tokenizer
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def difference(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The mean paired difference, with its 95% bootstrap interval."""
    gaps = np.subtract(ours, theirs, dtype=float)
    low, high = bootstrap([gaps], np.mean, method="percentile", rng=0).confidence_interval
    return f"{gaps.mean():+.2f} [{low:+.2f}, {high:+.2f}]"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header)]:
        print("|", " | ".join(row), "|")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print()
