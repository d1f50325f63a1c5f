"""What differs between models: their files, templates, tokenizers and weights."""

import shutil
from pathlib import Path

import pytest
import torch
import transformers
from langchain_core.messages import AIMessage, HumanMessage
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from training_toys import SIZES, SPECIAL, TEMPLATE, save_model, toy_problem

from langchain_dsr.errors import DSRError
from langchain_dsr.training import Conversation, load_chat_model
from langchain_dsr.training.policy import Completion

HELLO = Conversation([HumanMessage("Hello")])
REFUSES = "{% if messages[0].role != 'user' %}{{ raise_exception('Users first') }}{% endif %}"


@pytest.fixture
def folder(tiny, tmp_path):
    return Path(shutil.copytree(tiny, tmp_path / "model"))


def set_template(folder, template):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_half_downloaded_tokenizer_is_refused(make_policy, tmp_path):
    save_model(tmp_path, transformers.Qwen3Config(**SIZES))
    for file in tmp_path.glob("tokenizer*.json"):
        file.unlink()
    with pytest.raises(DSRError, match="tokenizer's files are missing"):
        make_policy(str(tmp_path))


def test_missing_weights_are_not_made_up(make_policy, folder):
    weights = load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(DSRError, match="no weights for lm_head"):
        make_policy(str(folder))


def test_a_model_without_a_chat_template_is_refused(make_policy, folder):
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(DSRError, match="no chat template"):
        make_policy(str(folder))


@pytest.mark.parametrize(
    "template",
    [REFUSES + TEMPLATE, TEMPLATE.replace("in messages", "in messages if m.role != 'system'")],
    ids=["refuses", "drops"],
)
def test_skills_reach_a_model_that_has_no_system_turn(make_policy, folder, template):
    prompter = make_policy(set_template(folder, template)).prompter
    text = prompter.text(prompter.prompt(HELLO, toy_problem().skills).tokens)
    assert text.startswith("user\n<skills>")
    assert "Tip a." in text and "</skills>\n\nHello" in text


def test_a_templates_refusal_is_passed_on(make_policy, folder):
    prompter = make_policy(set_template(folder, REFUSES + TEMPLATE)).prompter
    with pytest.raises(DSRError, match="template refuses the conversation: Users first"):
        prompter.prompt(Conversation([AIMessage("Welcome"), HumanMessage("Hi")]))


def test_sentencepiece_keeps_the_space_after_the_start_of_a_reply(make_policy, folder):
    pieces = [*SPECIAL, "▁", "a", "▁a", "▁cat"]
    raw = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, [("▁", "a")]))
    raw.pre_tokenizer, raw.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    raw.add_special_tokens(SPECIAL)
    raw.save(str(folder / "tokenizer.json"))
    policy = make_policy(str(folder))
    reply = Completion(policy.prompter.prompt(HELLO), tokens=[pieces.index("▁cat"), 0])
    assert policy.read(reply, "Answer: the") == ("Answer: the cat", None)


def test_an_empty_reply_is_the_end_of_the_turn_alone(make_policy):
    policy = make_policy()
    prompt = policy.prompter.prompt(HELLO)
    reply = Completion(prompt, tokens=policy.prompter.reply(prompt, ""))
    assert (reply.tokens, policy.read(reply), policy.is_finished(reply)) == ([0], ("", None), True)


def test_chunked_attention_counts_as_the_models_length(make_policy, tmp_path):
    sizes = SIZES | {"head_dim": 16, "intermediate_size_mlp": 64, "num_local_experts": 2}
    folder = save_model(tmp_path, transformers.Llama4TextConfig(**sizes, attention_chunk_size=64))
    assert make_policy(folder).network.max_length == 64


def test_a_full_checkpoint_stands_alone_with_tied_weights_and_several_templates(run, tmp_path):
    base = save_model(
        tmp_path / "base", transformers.LlamaConfig(**SIZES, tie_word_embeddings=True)
    )
    set_template(base, {"default": TEMPLATE, "rag": TEMPLATE})
    start = load_file(Path(base, "model.safetensors"))["model.embed_tokens.weight"]
    done = run(model=base, lora_rank=0, updates=1)
    shutil.rmtree(base)
    assert load_chat_model(done.out).invoke("Hi").usage_metadata["output_tokens"] > 0
    model = transformers.AutoModelForCausalLM.from_pretrained(done.checkpoint)
    assert model.lm_head.weight is model.model.embed_tokens.weight
    assert not torch.equal(model.lm_head.weight, start)
