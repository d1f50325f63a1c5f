"""Rerank with a causal model that answers yes or no: SkillRouter's reranker, or Qwen3's."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.models.qwen3.modeling_qwen3 import Qwen3RMSNorm

from langchain_dsr.errors import DSRError
from langchain_dsr.models.loading import load_pretrained, load_settings
from langchain_dsr.models.packing import ATTENTION, last_states
from langchain_dsr.models.runtime import on_model_thread, pick_device
from langchain_dsr.models.yes_no_prompt import MAX_TOKENS, YesNoPrompt

INSTRUCTION = (
    "Given a coding task description, judge whether the skill document is relevant and useful "
    "for completing the task"
)


class CausalReranker:
    """A Qwen3 model that is asked whether a document suits a query.

    Args:
        name: A Hugging Face name or a local folder.
        device: By default CUDA, MPS or the CPU, whichever is there first.
        instruction: What the model is to judge. The default is the one SkillRouter was trained on.
    """

    def __init__(
        self,
        name: str = "pipizhao/SkillRouter-Reranker-0.6B",
        *,
        device: str | None = None,
        instruction: str = INSTRUCTION,
    ) -> None:
        place = pick_device(device)
        if flaw := _flaw(load_settings(AutoConfig, name)):
            raise DSRError(
                f"The model {name!r} cannot be scored as a yes/no reranker: {flaw}. Pass a Qwen3 "
                "reranker, or use CrossEncoderReranker for a sequence classifier."
            )
        model, tokenizer = load_pretrained(AutoModelForCausalLM, name, place)
        self.prompt = YesNoPrompt(tokenizer, instruction)
        # Of the vocabulary's logits, only the difference of two is ever read.
        yes, no = model.lm_head.weight.detach()[[self.prompt.yes, self.prompt.no]].float().cpu()
        self._yes_minus_no = yes - no
        self.model = model.model
        self.model.set_attn_implementation(ATTENTION)
        _fuse_norms(self.model)

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return logit(yes) - logit(no) for each (query, text) pair, in order.

        A query too long to leave room for the text is read in parts, and the best part counts.
        """
        return on_model_thread(lambda: self._score(pairs)) if pairs else []

    def _score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        prompts = self.prompt.build(pairs)
        states = last_states(self.model, [prompt for parts in prompts for prompt in parts])
        logits = states @ self._yes_minus_no
        return [parts.max().item() for parts in logits.split(list(map(len, prompts)))]


def _flaw(config: Any) -> str | None:
    """Why the prompt or the packed attention would be wrong for this model, if it would."""
    # A Qwen3 classifier or embedder would load without complaint: its head is tied to its input.
    if config.architectures != ["Qwen3ForCausalLM"]:
        return f"it is a {(config.architectures or [config.model_type])[0]}, not a Qwen3ForCausalLM"
    if set(config.layer_types) != {"full_attention"}:
        return "it attends through a sliding window"
    if not getattr(config, "is_causal", True):
        return "it attends in both directions"
    if config.rope_parameters["rope_type"] in ("dynamic", "longrope"):
        return "its position encoding changes with the longest input in a batch"
    if config.max_position_embeddings < MAX_TOKENS:
        return f"it reads fewer than {MAX_TOKENS:,} tokens"
    return None


def _fuse_norms(model: torch.nn.Module) -> None:
    """Swap in torch's RMSNorm: one GPU kernel, where the model's own launches eight."""
    for path, norm in list(model.named_modules()):
        if isinstance(norm, Qwen3RMSNorm):
            fused = torch.nn.RMSNorm(len(norm.weight), norm.variance_epsilon)
            fused.weight = norm.weight
            model.set_submodule(path, fused)
