"""The processes that `accelerate launch` started, or just this one."""

import atexit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object, reduce
from torch import Tensor

from langchain_dsr.errors import DSRError
from langchain_dsr.models.runtime import pick_device

T = TypeVar("T")

# How long one process waits for another's episodes. NCCL would give up after ten minutes.
_PATIENCE = timedelta(hours=6)


class Team:
    """Each process holds the whole model and plays its share of the tasks.

    They meet only in these methods, never inside a forward or backward pass, so it does
    not matter that their episodes differ in number or in length.
    """

    def __init__(self, device: str | None) -> None:
        wanted = pick_device(device)
        self._state = PartialState(cpu=wanted.type == "cpu", timeout=_PATIENCE)
        self.size: int = self._state.num_processes
        self.leads: bool = self._state.is_main_process
        self.device = self._state.device if self.size > 1 else wanted
        if self.size > 1:  # left running, the group's threads can abort a process as Python exits
            atexit.register(self._state.destroy_process_group)

    def share(self, items: Sequence[T]) -> list[T]:
        """This process's part."""
        return list(items[self._state.process_index :: self.size])

    def gather(self, items: list[T]) -> list[T]:
        """The items of every process, in one list."""
        return gather_object(items)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Wait for every process at the end. If one was refused, all stop, and none hangs."""
        try:
            yield
        except DSRError as error:
            self.gather([str(error)])
            raise
        if refusals := self.gather(list[str]()):
            raise DSRError(refusals[0])

    def total(self, tensor: Tensor) -> Tensor:
        """The sum of a tensor over the processes."""
        return reduce(tensor, "sum") if self.size > 1 else tensor
