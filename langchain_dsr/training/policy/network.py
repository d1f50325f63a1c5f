"""A transformers model that runs on a prefix tree."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import Cache, GradientCheckpointingLayer

from langchain_dsr.errors import DSRError
from langchain_dsr.models.runtime import pick_dtype
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.policy.loading import load_model, make_trainable
from langchain_dsr.training.policy.prefix_tree import PrefixTree
from langchain_dsr.training.policy.vision import VISION_FAMILIES

_LIMITS = ("max_position_embeddings", "sliding_window", "attention_chunk_size")


class Network:
    """A language or vision-language model, with a LoRA adapter unless the rank is 0.

    Args:
        name: A model on Hugging Face, or a folder.
        weights: A folder written by `save`, to carry on from.
    """

    def __init__(
        self, name: str, config: Skill0Config, device: torch.device, weights: Path | None = None
    ) -> None:
        self.device = device
        self.batch_tokens = config.batch_tokens or (512 if device.type == "cpu" else 4096)
        bf16 = pick_dtype(device) == torch.bfloat16 if config.bf16 is None else config.bf16
        self._dtype = torch.bfloat16 if bf16 else torch.float32
        # Small updates vanish in bfloat16, so weights that learn are kept in float32.
        stored = self._dtype if config.lora_rank else torch.float32
        source = str(weights) if weights and not config.lora_rank else name
        self.model, self.tokenizer, self.vision = load_model(name, source, device, stored)
        if config.rendering and not self.vision:
            raise DSRError(
                f"Rendering is on, but {name} is not a vision-language model of a family that "
                f"we can feed ({', '.join(VISION_FAMILIES)}). Use one, or turn rendering off."
            )
        text = self.model.config.get_text_config()
        # A tree's mask has no window, so it is exact only as far as the window reaches.
        limits = [getattr(text, key, None) for key in _LIMITS]
        self.max_length: int = min(filter(None, limits), default=self.tokenizer.model_max_length)
        renamed = "cache" in inspect.signature(self.model.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"
        self._require_independent_branches(name)
        self.adapter = make_trainable(self.model, config, weights)

    def parameters(self) -> dict[str, Tensor]:
        """The weights that learn, by name."""
        return {name: p for name, p in self.model.named_parameters() if p.requires_grad}

    def logits(self, tree: PrefixTree, nodes: Sequence[int], cache: Cache | None = None) -> Tensor:
        """Run the nodes that are not in the cache. Returns (len(nodes), vocabulary)."""
        start = cache.get_seq_length() if cache else 0
        hidden = torch.from_numpy(~tree.visibility(start)).to(self.device)
        mask = torch.zeros_like(hidden, dtype=self._dtype).masked_fill_(hidden, -torch.inf)
        positions = self.tensor(tree.positions[start:]).T  # (3, new nodes)
        three_axes = self.vision is not None and self.vision.position_axes == 3
        is_long = cache is None and len(tree) > 4 * self.batch_tokens
        with self.precision(), self._recomputing() if is_long else nullcontext():
            return self.model(
                inputs_embeds=self._embed(tree, start)[None],
                attention_mask=mask[None, None],
                position_ids=positions[:, None] if three_axes else positions[:1],
                logits_to_keep=self.tensor(nodes) - start,
                use_cache=cache is not None,
                **{self._cache_argument: cache},
            ).logits[0]

    def precision(self) -> torch.autocast:
        """Mixed precision. Held around many passes, it casts each weight only once."""
        return torch.autocast(self.device.type, torch.bfloat16, self._dtype == torch.bfloat16)

    def tensor(self, values: Sequence[Any]) -> Tensor:
        """The values, on the model's device."""
        return torch.tensor(values, device=self.device)

    def save(self, folder: Path) -> None:
        """Write the adapter, or the whole model, as peft and transformers read it."""
        if self.adapter:
            self.adapter.save_pretrained(str(folder), save_embedding_layers=False)
        else:
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    @contextmanager
    def _recomputing(self) -> Iterator[None]:
        """Keep only each layer's input for the backward pass, and compute the rest again.

        transformers' own switch works only in training mode, which would turn dropout on.
        """
        layers: list[Any] = [
            m for m in self.model.modules() if isinstance(m, GradientCheckpointingLayer)
        ]
        for layer in layers:
            layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
        try:
            yield
        finally:
            for layer in layers:
                del layer.forward

    def _embed(self, tree: PrefixTree, start: int) -> Tensor:
        tokens = self.tensor([max(token, 0) for token in tree.tokens[start:]])
        embeddings = self.model.get_input_embeddings()(tokens)
        if patches := {node - start: p for node, p in tree.patches.items() if node >= start}:
            visual = torch.stack([patch.features()[patch.number] for patch in patches.values()])
            return embeddings.index_copy(0, self.tensor(list(patches)), visual.to(embeddings))
        return embeddings

    @torch.no_grad()
    def _require_independent_branches(self, name: str) -> None:
        """Recurrent and convolutional layers ignore the mask, and would mix the branches up."""

        def last_logits(sibling: int) -> Tensor:
            tree = PrefixTree()
            tree.add([5, sibling], {})
            return self.logits(tree, tree.add([5, 6], {})[-1:])

        refusal = DSRError(
            f"{name} cannot share prompts between rollouts, which needs plain attention in every "
            "layer. Use a model built like Llama, Qwen3, Mistral or SmolLM."
        )
        try:
            if not torch.allclose(last_logits(7), last_logits(8), rtol=0.02, atol=0.02):
                raise refusal
        except (TypeError, ValueError, RuntimeError) as error:
            raise refusal from error
