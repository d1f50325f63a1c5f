"""Load a model with its tokenizer, and choose the weights that learn."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from langchain_dsr.errors import DSRError
from langchain_dsr.models.loading import load_pretrained, load_settings
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.policy.vision import VISION_FAMILIES, Vision


def load_model(
    name: str, source: str, device: torch.device, dtype: torch.dtype
) -> tuple[Any, Any, Vision | None]:
    """The model, tokenizer and image encoder at `source`, which is `name` or a checkpoint of it.

    Dropout stays off, or training would not see the probabilities that were sampled from.
    """
    family = VISION_FAMILIES.get(load_settings(AutoConfig, source).model_type)
    auto: Any = AutoModelForImageTextToText if family else AutoModelForCausalLM
    model, tokenizer = load_pretrained(auto, source, device, dtype)
    if not tokenizer.chat_template:
        raise DSRError(f"{name} has no chat template. Use an instruction-tuned model.")
    vision = family(model, tokenizer, load_settings(AutoImageProcessor, name)) if family else None
    return model, tokenizer, vision


def make_trainable(model: Any, config: Skill0Config, weights: Path | None) -> Any:
    """Return the LoRA adapter, or None if the rank is 0.

    Only the language model learns, so an image needs encoding just once.
    """
    decoder = model.get_decoder()
    if not config.lora_rank:
        model.requires_grad_(False)
        decoder.requires_grad_(True)
        model.get_output_embeddings().requires_grad_(True)
        return None
    adapter: Any
    if weights:  # left to itself, peft would read them into the first GPU of any machine
        adapter = PeftModel.from_pretrained(model, weights, is_trainable=True, torch_device="cpu")
    else:
        linear = {m for m in decoder.modules() if type(m).__name__ in {"Linear", "Conv1D"}}
        targets = [name for name, module in model.named_modules() if module in linear]
        lora = LoraConfig(
            r=config.lora_rank, lora_alpha=2 * config.lora_rank, target_modules=targets
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            adapter = get_peft_model(model, lora)
    for module in model.modules():
        if isinstance(module, LoraLayer):  # or each keeps a float32 copy of its input
            module.cast_input_dtype_enabled = False
    return adapter.eval()
