"""Estimate tokens without knowing the model."""

import math

import numpy as np


def _weight(byte: int) -> float:
    if byte >= 0x80:  # a character outside ASCII pays for each byte after its first
        return 1.35 if byte < 0xC0 else 0.0
    char = chr(byte)
    if char.isalnum():
        return 0.2 if char.islower() else 0.4 if char.isupper() else 1.2
    return 0.13 if char == " " else 0.75 if char.isspace() else 1.1


_WEIGHTS = np.array([_weight(byte) for byte in range(256)])


def estimate_tokens(text: str) -> int:
    """A count that errs high, so that a budget holds for a real tokenizer.

    The weights were fitted to bound two BPE tokenizers on real skills. Four characters a token,
    the usual rule, is a tenth short on markdown and four times short on Chinese.
    """
    counts = np.bincount(np.frombuffer(text.encode(errors="replace"), np.uint8), minlength=256)
    return math.ceil(counts @ _WEIGHTS)
