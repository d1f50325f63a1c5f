"""Progress bars."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")


def batches(items: Sequence[T], size: int, label: str, unit: str) -> Iterator[Sequence[T]]:
    """Yield slices of `items`. Work that takes over a second gets a bar with the time left."""
    # A log file gets a line now and then rather than ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    with tqdm(
        total=len(items), desc=label, unit=unit, delay=1, mininterval=interval, smoothing=0.05
    ) as bar:
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            yield batch
            bar.update(len(batch))
