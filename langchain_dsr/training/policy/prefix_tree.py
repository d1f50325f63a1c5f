"""Many token sequences as one, in which a prefix that they share stands once.

The rollouts of a group share their prompt, tasks share their skills, and each step of an episode
repeats the one before. Laid out as a tree, with each token attending to its ancestors only, they
give the same logits as they would apart.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise, takewhile
from operator import eq, or_

import numpy as np

from langchain_dsr.training.policy.vision import Patch

ROOT = -1


class PrefixTree:
    """Nodes are numbered in the order added, so a parent comes before its children.

    Attributes:
        tokens: The token of each node. A negative one stands for a piece of an image.
        positions: The (time, row, column) of each node. For text the three are equal.
        patches: The piece of an image at each node that has one.
    """

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.positions: list[tuple[int, int, int]] = []
        self.patches: dict[int, Patch] = {}
        self._parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._next_position = {ROOT: 0}
        self._sees = {ROOT: 0}  # a bit for the node and for each of its ancestors

    def __len__(self) -> int:
        return len(self.tokens)

    def add(
        self, tokens: Sequence[int], patches: Mapping[int, Patch], after: int = ROOT
    ) -> list[int]:
        """Return the node of each token, making those that are not there yet."""
        path = []
        for token in tokens:
            known = self._children.get((after, token))
            after = self.grow(after, token, patches.get(token)) if known is None else known
            path.append(after)
        return path

    def grow(self, parent: int, token: int, patch: Patch | None = None) -> int:
        """Make a node, even if the parent has one like it."""
        node, at = len(self), self._next_position[parent]
        row, column, advance = (patch.row, patch.column, patch.advance) if patch else (0, 0, 1)
        if patch:
            self.patches[node] = patch
        self.tokens.append(token)
        self.positions.append((at, at + row, at + column))
        self._parents.append(parent)
        self._children.setdefault((parent, token), node)
        self._next_position[node] = at + advance
        self._sees[node] = self._sees[parent] | 1 << node
        return node

    def reach(self, nodes: Iterable[int]) -> int:
        """A bit for each of these nodes and of their ancestors."""
        return reduce(or_, (self._sees[node] for node in nodes), 0)

    def only(self, kept: int) -> tuple["PrefixTree", dict[int, int]]:
        """The tree of a `reach`, and the new number of each node in it."""
        tree, numbers = PrefixTree(), {ROOT: ROOT}
        for node, parent in enumerate(self._parents):
            if kept >> node & 1:
                numbers[node] = tree.grow(
                    numbers[parent], self.tokens[node], self.patches.get(node)
                )
        del numbers[ROOT]
        return tree, numbers

    def visibility(self, start: int = 0) -> np.ndarray:
        """Which nodes each node from `start` on attends to: bool, (nodes - start, nodes)."""
        width = -(-len(self) // 8)
        rows = b"".join(self._sees[n].to_bytes(width, "little") for n in range(start, len(self)))
        packed = np.frombuffer(rows, np.uint8).reshape(-1, width)
        return np.unpackbits(packed, axis=1, count=len(self), bitorder="little").view(bool)


def packs(sequences: Sequence[list[int]], budget: int) -> Iterator[list[int]]:
    """Group the indices of sequences into trees of one sequence and at most `budget` more nodes."""
    order = sorted(range(len(sequences)), key=sequences.__getitem__)
    rows = [sequences[index] for index in order]
    # In sorted order, a sequence shares more with the one before it than with any earlier one.
    shared = [0, *(sum(takewhile(bool, map(eq, a, b))) for a, b in pairwise(rows))]
    added = list(accumulate(len(row) - same for row, same in zip(rows, shared, strict=False)))
    start = 0
    while start < len(rows):
        end = bisect_right(added, added[start] + budget)
        if end < len(rows):  # cut where the least has to be computed again: between groups
            end = min(range(end, start, -1), key=shared.__getitem__)
        yield order[start:end]
        start = end
