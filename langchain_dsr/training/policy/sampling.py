"""Write replies to many prompts at once, computing what they share only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch
from transformers import DynamicCache

from langchain_dsr.errors import DSRError
from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.policy.prefix_tree import ROOT, PrefixTree, packs
from langchain_dsr.training.policy.prompts import Prompt

_WORTH_KEEPING = 0.75  # a tree of which this share is still in use is not rebuilt


@dataclass
class Completion:
    """A reply to a prompt.

    Attributes:
        dice: Its own source of chance, so that it does not depend on the rest of the batch.
            Without one, the likeliest token is taken.
    """

    prompt: Prompt
    dice: Random | None = None
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


class Sampler:
    """Keeps its keys and values between calls, so it must not outlive a change of weights."""

    def __init__(
        self, network: Network, is_finished: Callable[[Completion], bool], temperature: float
    ) -> None:
        self._network = network
        self._is_finished = is_finished
        self._temperature = temperature
        self._batch_tokens = 2 * network.batch_tokens  # nothing is kept for a backward pass
        self._tree, self._cache = PrefixTree(), DynamicCache()

    @torch.no_grad()
    def write(self, completions: Sequence[Completion]) -> None:
        """Fill in the tokens and log-probabilities of each completion."""
        for pack in packs([c.prompt.tokens for c in completions], self._batch_tokens):
            if len(self._tree) > self._batch_tokens + len(completions[pack[0]].prompt.tokens):
                self._tree, self._cache = PrefixTree(), DynamicCache()
            with self._network.precision():
                self._decode([completions[index] for index in pack])

    def _read(self, prompt: Prompt) -> int:
        """Add all but the last token to the tree, and return the node that it follows.

        A long prompt runs in parts, since a mask over all of it would be quadratic in size.
        """
        stem, node = prompt.tokens[:-1], ROOT
        for start in range(0, len(stem), self._batch_tokens):
            if node >= self._cache.get_seq_length():
                self._network.logits(self._tree, [node], self._cache)
            part = stem[start : start + self._batch_tokens]
            node = self._tree.add(part, prompt.patches, after=node)[-1]
        return node

    def _decode(self, live: list[Completion]) -> None:
        tips = [(self._read(c.prompt), c.prompt.tokens[-1]) for c in live]
        start = len(self._tree)
        while live:
            if len(self._tree) > start + self._batch_tokens:
                tips = self._pruned(tips)
            # Completions that are alike so far take one node and one row of logits between them.
            rows = {tip: row for row, tip in enumerate(dict.fromkeys(tips))}
            nodes = [self._tree.grow(*tip) for tip in rows]
            logits = self._network.logits(self._tree, nodes, self._cache)
            self._extend(live, [rows[tip] for tip in tips], logits)
            going = [
                (c, (nodes[rows[tip]], c.tokens[-1]))
                for c, tip in zip(live, tips, strict=True)
                if not self._is_finished(c)
            ]
            live, tips = [c for c, _ in going], [tip for _, tip in going]

    def _pruned(self, tips: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Drop the replies that have ended, or the longest would attend over them to its end."""
        needed = self._tree.reach(node for node, _ in tips)
        if needed.bit_count() > _WORTH_KEEPING * len(self._tree):
            return tips
        self._tree, numbers = self._tree.only(needed)
        kept = self._network.tensor(list(numbers))
        layers: list[Any] = self._cache.layers
        for layer in layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
        return [(numbers[node], token) for node, token in tips]

    def _extend(self, live: list[Completion], rows: list[int], logits: torch.Tensor) -> None:
        logprobs = (logits.float() / self._temperature).log_softmax(-1)
        if logprobs.isnan().any():
            raise DSRError(
                "The model's outputs are not finite. Lower the learning rate, or set bf16=False."
            )
        index = self._network.tensor(rows)
        tokens = logprobs.argmax(-1)[index]
        if any(c.dice for c in live):
            totals = logprobs.exp().cumsum(-1)[index]
            throws = self._network.tensor([1 - c.dice.random() if c.dice else 1.0 for c in live])
            drawn = torch.searchsorted(totals, throws[:, None] * totals[:, -1:])[:, 0]
            tokens = drawn.where(self._network.tensor([bool(c.dice) for c in live]), tokens)
        chosen = zip(live, tokens.tolist(), logprobs[index, tokens].tolist(), strict=True)
        for completion, token, logprob in chosen:
            completion.tokens.append(token)
            completion.logprobs.append(logprob)
