"""What a reranker is."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class Reranker(Protocol):
    """Judges how well a text suits a query."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return a score for each (query, text) pair, in order: a logit, where it has one."""
