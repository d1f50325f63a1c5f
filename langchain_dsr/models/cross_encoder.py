"""Rerank with a sequence-classification model."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification

from langchain_dsr.errors import DSRError
from langchain_dsr.models.batching import in_batches, longest_input, pad, tokens_per_batch
from langchain_dsr.models.loading import load_pretrained
from langchain_dsr.models.runtime import on_model_thread, pick_device


class CrossEncoderReranker:
    """A cross-encoder, which reads a query and a text together.

    Args:
        name: A Hugging Face name or a local folder.
        max_tokens: The most tokens of a pair that are read; the longer side is cut first.
        device: By default CUDA, MPS or the CPU, whichever is there first.
    """

    def __init__(
        self,
        name: str = "cross-encoder/ms-marco-MiniLM-L6-v2",
        *,
        max_tokens: int = 512,
        device: str | None = None,
    ) -> None:
        self.model, self.tokenizer = load_pretrained(
            AutoModelForSequenceClassification, name, pick_device(device)
        )
        if self.model.config.num_labels > 2:
            raise DSRError(
                f"The model {name!r} has {self.model.config.num_labels} labels, so it is no "
                "reranker. Pass one with a single relevance score."
            )
        self.max_tokens = min(max_tokens, longest_input(self.model, self.tokenizer))

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return a logit for each (query, text) pair, in order."""
        return on_model_thread(lambda: self._score(pairs)).tolist() if pairs else []

    def _score(self, pairs: Sequence[tuple[str, str]]) -> torch.Tensor:
        queries, texts = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(
            queries, texts, truncation=True, max_length=self.max_tokens, split_special_tokens=True
        )

        def forward(batch: list[int]) -> torch.Tensor:
            logits = self.model(**pad(encoded, batch, self.tokenizer, self.model.device)).logits
            return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]

        lengths = list(map(len, encoded["input_ids"]))
        return in_batches(lengths, forward, tokens_per_batch(self.model.device))
