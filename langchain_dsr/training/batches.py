"""The order in which tasks are met."""

from collections.abc import Hashable, Sequence
from random import Random


def batch_of(kinds: Sequence[Hashable], number: int, size: int, seed: int) -> dict[int, int]:
    """Batch `number`, from 1, of endless shuffled passes over items of these kinds.

    Returns:
        For each of its places in the endless order, the index of the item that stands there.
    """
    places = [divmod(place, len(kinds)) for place in range((number - 1) * size, number * size)]
    orders = {lap: _spread(kinds, Random(f"{seed}/{lap}")) for lap in {lap for lap, _ in places}}
    return {lap * len(kinds) + at: orders[lap][at] for lap, at in places}


def _spread(kinds: Sequence[Hashable], dice: Random) -> list[int]:
    """Shuffle, with each kind evenly spaced. A batch of one kind undoes the others."""
    members: dict[Hashable, list[int]] = {}
    for index in dice.sample(range(len(kinds)), len(kinds)):
        members.setdefault(kinds[index], []).append(index)
    due = {
        index: (rank + dice.random()) / len(indices)
        for indices in members.values()
        for rank, index in enumerate(indices)
    }
    return sorted(due, key=due.__getitem__)
