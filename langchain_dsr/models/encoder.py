"""Text to unit vectors with a transformers model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

from langchain_dsr.models.batching import in_batches, longest_input, pad, tokens_per_batch
from langchain_dsr.models.loading import from_cache_or_hub, load_pretrained
from langchain_dsr.models.runtime import on_model_thread, pick_device

Pooling = Literal["cls", "mean", "last"]

_LONGEST_ROW = 256  # tokens; past this, attention over one row costs more than padding does


class Encoder:
    """An embedding model.

    Args:
        name: A Hugging Face name or a local folder.
        pooling: By default, what the model's sentence-transformers settings say.
        device: By default CUDA, MPS or the CPU, whichever is there first.
    """

    def __init__(
        self, name: str, *, pooling: Pooling | None = None, device: str | None = None
    ) -> None:
        self.model, self.tokenizer = load_pretrained(AutoModel, name, pick_device(device))
        self.pooling = pooling or from_cache_or_hub(name, lambda offline: _pooling(name, offline))

    def encode(self, texts: Sequence[str], max_tokens: int = 512) -> torch.Tensor:
        """Return one float32 unit vector a text, read from its first `max_tokens` tokens."""
        return on_model_thread(lambda: self._encode(list(texts), max_tokens))

    def _encode(self, texts: list[str], max_tokens: int) -> torch.Tensor:
        limit = min(max_tokens, longest_input(self.model, self.tokenizer))
        ids = self.tokenizer(texts, truncation=True, max_length=limit, split_special_tokens=True)
        rows = ids["input_ids"]

        def forward(batch: list[int]) -> torch.Tensor:
            inputs = pad({"input_ids": rows}, batch, self.tokenizer, self.model.device)
            states, mask = self._states(inputs), inputs["attention_mask"]
            if self.pooling == "mean":
                return (states.float() * mask.unsqueeze(-1)).sum(dim=1)
            if self.pooling == "last":
                return states[torch.arange(len(batch)), mask.sum(dim=1) - 1]
            return states[:, 0].clone()  # a view would keep every batch's states alive

        vectors = in_batches(list(map(len, rows)), forward, tokens_per_batch(self.model.device))
        return torch.nn.functional.normalize(vectors, dim=1)

    def _states(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """The last layer, as (batch, tokens, width)."""
        config, is_text = self.model.config, inputs["attention_mask"].bool()
        if config.model_type != "modernbert" or is_text.all() or is_text.sum() > _LONGEST_ROW:
            return self.model(**inputs).last_hidden_state
        # A request with its clauses is half padding. In one row, each text sees only itself.
        text, position = is_text.nonzero(as_tuple=True)
        own = (text == text[:, None])[None, None]
        near = (position - position[:, None]).abs() <= config.sliding_window
        row = self.model(
            input_ids=inputs["input_ids"][is_text][None],
            position_ids=position[None],
            attention_mask={"full_attention": own, "sliding_attention": own & near},
        ).last_hidden_state[0]
        return row.new_zeros(*is_text.shape, row.shape[1]).index_put((text, position), row)


def _pooling(name: str, offline: bool) -> Pooling:
    file = Path(name, "1_Pooling", "config.json")
    if not Path(name).is_dir():
        file = Path(hf_hub_download(name, "1_Pooling/config.json", local_files_only=offline))
    if not file.exists():
        raise ValueError("it does not say how to pool; pass pooling='cls', 'mean' or 'last'")
    settings = json.loads(file.read_bytes())
    # Older files switch one flag on; newer ones name the mode.
    said = str(settings.get("pooling_mode") or [key for key, on in settings.items() if on is True])
    modes: tuple[Pooling, ...] = ("cls", "last", "mean")
    for mode in modes:
        if mode in said:
            return mode
    raise ValueError(f"its pooling, {said}, is not supported; pass it as LangChain Embeddings")
