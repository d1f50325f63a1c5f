"""Where models run: the device, the precision and the thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

from langchain_dsr.errors import DSRError

T = TypeVar("T")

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


def on_model_thread(work: Callable[[], T]) -> T:
    """Run `work` without gradients on this process's one model thread.

    Concurrent callers then take turns instead of fighting over cores and tokenizers, and a forked
    worker gets a fresh OpenMP pool, where its parent's would hang.
    """
    return _model_thread(os.getpid()).submit(torch.inference_mode()(work)).result()


@cache
def _model_thread(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix=f"dsr-model-{pid}")
