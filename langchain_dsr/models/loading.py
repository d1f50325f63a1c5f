"""Load models from the cache, a folder or Hugging Face."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import torch
from huggingface_hub import constants as hub
from transformers import AutoTokenizer
from transformers.utils import logging as transformers_logging

from langchain_dsr.errors import DSRError, first_line
from langchain_dsr.models.runtime import pick_dtype

T = TypeVar("T")

_LOADING = threading.RLock()  # loads flip process-wide switches, so they take turns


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
