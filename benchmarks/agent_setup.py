"""What the agent benchmarks share: their arguments and tokenizer."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from langchain_dsr.evaluation.metrics import interval

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def library_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("library", type=Path)
    parser.add_argument("index", type=Path, help="the library's index")
    parser.add_argument("queries", type=Path, nargs="+", help="JSONL with query and gold")
    return parser


@cache
def real_tokens() -> Callable[[str], int]:
    tokenizer = AutoTokenizer.from_pretrained(MODEL).backend_tokenizer
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def difference(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The mean paired difference, with its 95% bootstrap interval."""
    gaps = np.subtract(ours, theirs, dtype=float)
    low, high = interval(gaps)
    return f"{gaps.mean():+.2f} [{low:+.2f}, {high:+.2f}]"
