"""One sampler for many callers, each of whom watches a reply grow."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from queue import SimpleQueue
from random import Random

from langchain_dsr.training.policy.policy import Policy
from langchain_dsr.training.policy.prompts import Prompt
from langchain_dsr.training.policy.sampling import Completion, Sampler

_GATHER_SECONDS = 0.01  # the calls of one `batch` arrive on threads of their own, a little apart


@dataclass
class _Order(Completion):
    """`news` gets the tokens so far and whether they are all, or else what went wrong."""

    news: SimpleQueue[tuple[list[int], bool] | Exception] = field(default_factory=SimpleQueue)
    wanted: bool = True


class SharedSampler:
    """Writes the calls that wait together as one batch, and keeps what it read for the next."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._sampler = self._new_sampler()
        self._waiting: SimpleQueue[_Order] = SimpleQueue()
        self._thread = cache(lambda pid: ThreadPoolExecutor(1))  # a fork inherits no thread

    def write(self, prompt: Prompt, dice: Random | None) -> Iterator[tuple[Completion, bool]]:
        """Yield the reply after each token, and whether it is whole. Leaving early ends it."""
        order, is_whole = _Order(prompt, dice), False
        self._waiting.put(order)
        self._thread(os.getpid()).submit(self._serve)
        try:
            while not is_whole:
                news = order.news.get()
                if isinstance(news, Exception):
                    raise news
                tokens, is_whole = news
                yield Completion(prompt, tokens=tokens), is_whole
        finally:
            order.wanted = False

    def _serve(self) -> None:
        orders: list[_Order] = []
        while not self._waiting.empty():
            orders += [self._waiting.get() for _ in range(self._waiting.qsize())]
            time.sleep(_GATHER_SECONDS)
        try:
            self._sampler.write(orders)
        except Exception as error:
            self._sampler = self._new_sampler()  # its cache may hold half a pass
            for order in orders:
                order.news.put(error)

    def _new_sampler(self) -> Sampler:
        return Sampler(self._policy.network, self._report, self._policy.config.temperature)

    def _report(self, order: Completion) -> bool:
        assert isinstance(order, _Order)
        is_whole = self._policy.is_finished(order)
        order.news.put((list(order.tokens), is_whole))
        return is_whole or not order.wanted
