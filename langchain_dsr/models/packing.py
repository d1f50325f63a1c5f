"""Run many prompts through a causal model as one unpadded row, each shared prefix once.

The row is `prefix, rest, rest, ..., next prefix, rest, ...`. Only attention mixes tokens, so only
attention is replaced: a rest sees its prefix and itself, at the positions that it would have alone.
"""

import inspect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch.nn.attention.varlen import varlen_attn
from transformers import AttentionInterface

from langchain_dsr.models.batching import in_batches, tokens_per_batch

ATTENTION = "dsr_packed"

# The kernel always takes fewer key heads than query heads; newer torch wants to be told.
_TAKES_GQA = "enable_gqa" in inspect.signature(varlen_attn).parameters
_GROUPED: dict[str, Any] = {"enable_gqa": True} if _TAKES_GQA else {}


class Prompt(NamedTuple):
    """Token ids: a start that other prompts may share, and the rest. Neither is empty."""

    prefix: tuple[int, ...]
    rest: tuple[int, ...]


def last_states(decoder: Any, prompts: Sequence[Prompt]) -> torch.Tensor:
    """Return each prompt's final hidden state, from a decoder whose attention is `ATTENTION`."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, prompt in enumerate(prompts):
        groups.setdefault(prompt.prefix, []).append(index)
    order: list[int] = []
    lengths: list[int] = []
    for prefix, members in groups.items():
        # One length for a whole group keeps it together when the batches are sorted by length.
        order += members
        lengths += [len(prefix) + max(len(prompts[index].rest) for index in members)] * len(members)
    computed = _Computed((), {})

    def forward(batch: list[int]) -> torch.Tensor:
        nonlocal computed
        row = _Row([prompts[order[index]] for index in batch], computed, decoder)
        states = decoder(
            input_ids=row.ids[None], position_ids=row.positions[None], use_cache=False, row=row
        ).last_hidden_state
        computed = row.last_prefix
        return states[0, row.ends]

    # These lengths count prefixes and padding that the row leaves out: too few to fill a big GPU.
    budget = tokens_per_batch(decoder.device) * (2 if decoder.device.type == "cuda" else 1)
    states = in_batches(lengths, forward, budget)
    return states[torch.tensor(order).argsort()]


class _Computed(NamedTuple):
    """A prefix with its keys and values by layer, handed from one batch to the next."""

    prefix: tuple[int, ...]
    layers: dict[int, tuple[torch.Tensor, torch.Tensor]]


class _Row:
    """One batch: its tokens, and which keys each segment (a prefix or a rest) may see."""

    def __init__(self, prompts: list[Prompt], computed: _Computed, decoder: Any) -> None:
        self.carried = computed if computed.prefix == prompts[0].prefix else _Computed((), {})
        prefix = self.carried.prefix
        offset = len(prefix)  # a carried prefix comes first among the keys, but is not in the row
        self.shared = slice(0, offset)
        self.sizes: list[int] = []
        ids: list[int] = []
        ends: list[int] = []
        seen: list[torch.Tensor] = []

        def add(tokens: tuple[int, ...], after: slice) -> slice:
            own = slice(offset + len(ids), offset + len(ids) + len(tokens))
            seen.append(torch.cat([torch.arange(span.start, span.stop) for span in (after, own)]))
            self.sizes.append(len(tokens))
            ids.extend(tokens)
            return own

        for prompt in prompts:
            if prompt.prefix != prefix:
                prefix, self.shared = prompt.prefix, add(prompt.prefix, after=slice(0, 0))
            add(prompt.rest, after=self.shared)
            ends.append(len(ids) - 1)

        device = decoder.device
        self.last_prefix = _Computed(prefix, {})
        self.reach = list(map(len, seen))
        spans = zip(self.sizes, self.reach, strict=True)
        self.positions = torch.cat([torch.arange(end - n, end) for n, end in spans]).to(device)
        self.ids = torch.tensor(ids, device=device)
        self.ends = torch.tensor(ends, device=device)
        self.seen = torch.cat(seen).to(device)
        self.bounds = torch.tensor(
            [[0, *accumulate(self.sizes)], [0, *accumulate(self.reach)]],
            dtype=torch.int32,
            device=device,
        )


def _attention(
    module: Any,
    query: torch.Tensor,  # (1, heads, tokens, width), as are the key and the value
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    row: _Row,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    if past := row.carried.layers.get(module.layer_idx):
        key, value = torch.cat([past[0], key]), torch.cat([past[1], value])
    row.last_prefix.layers[module.layer_idx] = key[row.shared].clone(), value[row.shared].clone()
    if not _has_flash(query):
        return _segment_by_segment(module, query, key, value, row, scaling)[None], None
    # With more keys than queries, the kernel's causal window lines up their ends.
    output: Any = varlen_attn(
        query,
        key.index_select(0, row.seen),
        value.index_select(0, row.seen),
        row.bounds[0],
        row.bounds[1],
        max(row.sizes),
        max(row.reach),
        scale=scaling,
        window_size=(-1, 0),
        **_GROUPED,
    )
    return output[None], None


def _has_flash(query: torch.Tensor) -> bool:
    return (
        query.is_cuda
        and query.dtype == torch.bfloat16
        and torch.backends.cuda.is_flash_attention_available()
    )


def _segment_by_segment(
    module: Any,
    query: torch.Tensor,  # (tokens, heads, width), as are the key, the value and the result
    key: torch.Tensor,
    value: torch.Tensor,
    row: _Row,
    scaling: float,
) -> torch.Tensor:
    sdpa = AttentionInterface()["sdpa"]  # knows what each device's kernels can take
    outputs = []
    for own, seen in zip(query.split(row.sizes), row.seen.split(row.reach), strict=True):
        mask = torch.ones(1, 1, len(own), len(seen), dtype=torch.bool, device=query.device)
        inputs = (states.transpose(0, 1)[None] for states in (own, key[seen], value[seen]))
        output, _ = sdpa(module, *inputs, mask.tril(len(seen) - len(own)), scaling=scaling)
        outputs.append(output[0])
    return torch.cat(outputs)


AttentionInterface.register(ATTENTION, _attention)
