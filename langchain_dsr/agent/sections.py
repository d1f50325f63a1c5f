"""Where markdown can be cut."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

from markdown_it import MarkdownIt

# No tokenizer packs more of real text into a token, so nothing further on needs to be looked at.
MAX_CHARS_A_TOKEN = 12

_BLOCKS = MarkdownIt("commonmark").disable(["inline", "html_block"])
_BLOCKS.parse("# compiles its rules now, not in a race between threads")


@lru_cache(maxsize=128)
def section_ends(text: str) -> tuple[int, ...]:
    """The end of the text before each heading, unless that is itself a heading."""
    lines = line_starts(text)
    blocks = [token for token in _BLOCKS.parse(text) if token.level == 0 and token.map]
    return tuple(
        len(text[: lines[block.map[0]]].rstrip())
        for before, block in pairwise(blocks)
        if block.map and block.type == "heading_open" and before.type != "heading_open"
    )


def line_starts(text: str) -> list[int]:
    """The offset of every line."""
    return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]


def last_that_fits(ends: Sequence[int], fits: Callable[[int], bool]) -> int:
    """The furthest of these rising offsets that fits, or 0."""
    count = bisect_left(ends, True, key=lambda end: not fits(end))
    return ends[count - 1] if count else 0
