"""Batch a model's inputs by their number of tokens."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from langchain_dsr.errors import DSRError


def longest_input(model: Any, tokenizer: Any) -> int:
    """The most tokens that the model can read."""
    positions = getattr(model.config, "max_position_embeddings", tokenizer.model_max_length)
    return min(positions, tokenizer.model_max_length)


def tokens_per_batch(device: torch.device) -> int:
    """A CPU is fastest on small batches with little padding; a GPU wants to be filled."""
    return 384 if device.type == "cpu" else 32_768


def pad(
    encoded: Mapping[str, list[list[int]]], batch: list[int], tokenizer: Any, device: torch.device
) -> dict[str, torch.Tensor]:
    """Stack the batch's rows, padded on the right so that positions do not shift."""
    lengths = [len(encoded["input_ids"][index]) for index in batch]
    width = max(lengths)
    inputs = {"attention_mask": torch.arange(width) < torch.tensor(lengths).unsqueeze(1)}
    for key, filler in (("input_ids", tokenizer.pad_token_id or 0), ("token_type_ids", 0)):
        if key in encoded:
            rows = [encoded[key][index] for index in batch]
            inputs[key] = torch.tensor([row + [filler] * (width - len(row)) for row in rows])
    return {key: value.to(device, torch.long) for key, value in inputs.items()}


def in_batches(
    lengths: Sequence[int], forward: Callable[[list[int]], torch.Tensor], max_tokens: int
) -> torch.Tensor:
    """Call `forward` on the indices of similar-length inputs, and return its rows in input order.

    A batch holds at most `max_tokens` tokens, padding included. Out of memory halves it.
    """
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    results: list[torch.Tensor] = []
    done = 0
    while done < len(order):
        longest = max(1, lengths[order[done]])
        batch = order[done : done + max(1, max_tokens // longest)]
        try:
            results.append(forward(batch))
            done += len(batch)
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise DSRError(
                    f"Out of memory on one input of {longest} tokens. "
                    "Free the device, or use a smaller model or device='cpu'."
                ) from error
            max_tokens = longest * (len(batch) // 2)
    return torch.cat(results).float().cpu()[torch.tensor(order).argsort()]


def _is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception class for it.
    message = str(error).lower()
    said = "out of memory" in message or "can't allocate memory" in message
    return said or isinstance(error, torch.OutOfMemoryError)
