"""What every torch back end shares: the device, loading, and batching by token count."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import torch
from huggingface_hub import constants as hub
from transformers import AutoTokenizer
from transformers.utils import logging as transformers_logging

from langchain_dsr.errors import DSRError, first_line

T = TypeVar("T")

_LOADING = threading.RLock()  # loads flip process-wide switches, so they take turns

# On a CPU, torch keeps a kernel for each of the last 1,024 input shapes. Queries come in every
# length, so that would grow to a gigabyte and save no time.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def pick_device(device: str | None = None) -> torch.device:
    """The named device, or else CUDA, MPS or the CPU, whichever is there first."""
    if device is None:
        found = torch.accelerator.current_accelerator(check_available=True)
        return found or torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise DSRError(
            f"The device {device!r} cannot be used. Leave it out, or pass cpu, cuda or mps."
        ) from error


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is several times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def load_pretrained(
    auto_class: Any, name: str, device: torch.device, dtype: torch.dtype | None = None
) -> tuple[Any, Any]:
    """Return a model and its tokenizer, without remote code or pickles."""

    def load(offline: bool) -> tuple[Any, Any]:
        options = {"local_files_only": offline, "trust_remote_code": False}
        model, report = auto_class.from_pretrained(
            name,
            dtype=dtype or pick_dtype(device),
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
        # transformers fills missing weights at random, and the scores would be noise.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it has no weights for {missing[0]}, so it is another kind of model")
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        # Without its files, as after a broken download, it makes one that knows no word.
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise ValueError("its tokenizer's files are missing")
        return model.to(device).eval(), tokenizer

    return from_cache_or_hub(name, load)


def load_settings(auto_class: Any, name: str) -> Any:
    """Return what a model comes with beside its weights, such as its config."""
    return from_cache_or_hub(
        name,
        lambda offline: auto_class.from_pretrained(
            name, local_files_only=offline, trust_remote_code=False
        ),
    )


def from_cache_or_hub(name: str, load: Callable[[bool], T]) -> T:
    """Call `load(offline=True)` first, so that a cached model never touches the network."""
    with _LOADING, _quiet_transformers(), _hub_switch("HF_HUB_DISABLE_TELEMETRY"):
        # With peft installed, transformers asks the hub for an adapter despite `local_files_only`.
        with suppress(Exception), _hub_switch("HF_HUB_OFFLINE"):  # not cached, or only in part
            return load(True)
        try:
            return load(False)
        except Exception as error:  # the hub, safetensors and transformers share no base class
            raise DSRError(
                f"The model {name!r} would not load: {first_line(error)}. Check the name and the "
                "connection to Hugging Face, or pass a folder that holds the model as safetensors."
            ) from error


@contextmanager
def _hub_switch(name: str) -> Iterator[None]:
    before = getattr(hub, name)
    setattr(hub, name, True)
    try:
        yield
    finally:
        setattr(hub, name, before)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    verbosity = transformers_logging.get_verbosity()
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def on_model_thread(work: Callable[[], T]) -> T:
    """Run `work` without gradients on this process's one model thread.

    Concurrent callers then take turns instead of fighting over cores and tokenizers, and a forked
    worker gets a fresh OpenMP pool, where its parent's would hang.
    """
    return _model_thread(os.getpid()).submit(torch.inference_mode()(work)).result()


@cache
def _model_thread(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix=f"dsr-model-{pid}")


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
