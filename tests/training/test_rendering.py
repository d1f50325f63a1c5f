"""Images, and the vision-language models that read them."""

from random import Random

import numpy as np
import pytest
import torch
from langchain_core.messages import AIMessage, HumanMessage
from training_toys import toy_problem
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    Qwen2VLImageProcessorPil,
)

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill
from langchain_dsr.training import Conversation, Rendering, load_chat_model, render_context
from langchain_dsr.training.conversation import Line
from langchain_dsr.training.distillation import Target
from langchain_dsr.training.policy import Completion, Policy, reply_logprobs
from langchain_dsr.training.rendering import split_compression
from langchain_dsr.training.rollout import Episode, play

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"
SKILL = Skill(id="s", name="s", body="\n".join(f"Rule {n}: mind the gap." for n in range(150)))
HISTORY = Conversation([HumanMessage("Task"), AIMessage("earlier"), HumanMessage("Now")])


@pytest.fixture(scope="session")
def smol(tmp_path_factory):
    """SmolVLM's own tokenizer and processor, around a small random model."""
    folder = tmp_path_factory.mktemp("smol")
    config = AutoConfig.from_pretrained(SMOL)
    small = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    config.text_config.update(small | {"num_attention_heads": 3, "initializer_range": 0.2})
    config.vision_config.update(small | {"num_attention_heads": 2})
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    AutoProcessor.from_pretrained(SMOL).save_pretrained(folder)
    return str(folder)


def draw(text, compression=1.0, role="skill"):
    return render_context([Line(role, text)], compression)


def ink(image):
    return int((255 - np.asarray(image.convert("L"), dtype=int)).sum())


def test_observations_are_blue_and_actions_red():
    for role, colour in (("user", (0, 0, 255)), ("assistant", (255, 0, 0))):
        image = draw("████", role=role)
        assert (image.mode, image.width) == ("RGB", 392)
        assert colour in {found for _, found in image.getcolors()}


@pytest.mark.parametrize("unit", ["W", "W ", "W\n", "W\r\n", "\tW", "WWWWWWW "])
def test_no_text_is_clipped(unit):
    assert ink(draw(unit * 700)) == pytest.approx(700 * ink(draw(unit)), rel=0.02)


def test_characters_that_the_font_lacks_are_escaped_and_not_boxes():
    assert draw("中\x1b🚀") == draw("\\u4e2d\\x1b\\U0001f680")
    assert draw("é ж") != draw("\\xe9 \\u0436")


def test_compression_divides_the_area():
    whole, quarter = draw(SKILL.body), draw(SKILL.body, 4)
    assert quarter.size == (whole.width / 2, pytest.approx(whole.height / 2, abs=1))


def test_too_much_text_and_a_bad_font_are_refused():
    with pytest.raises(DSRError, match="an image holds"):
        draw("x" * 200_000)
    with pytest.raises(DSRError, match="would not load"):
        render_context([Line("user", "x")], style=Rendering(font=__file__))


@pytest.mark.parametrize(
    ("tag", "factor"),
    [("2.5", 2.5), (" 3 ", 3), ("99", 5), ("0.2", 1), ("nan", None), ("much", None), ("", None)],
)
def test_the_chosen_factor_is_clamped_and_a_bad_one_is_no_choice(tag, factor):
    assert split_compression(f"go <compression>{tag}</compression>") == ("go", factor)
    assert split_compression("go") == ("go", None)


@pytest.mark.parametrize("family", ["qwen", "smol"])
def test_visual_tokens_fall_as_compression_rises(family, request, make_policy):
    policy = make_policy(request.getfixturevalue(family), rendering={})
    prompts = [policy.prompter.prompt(HISTORY, [SKILL], c) for c in (1, 2, 4)]
    counts = [len(prompt.patches) for prompt in prompts]
    assert counts[0] > counts[1] > counts[2] > 0
    assert counts[0] >= 2 * counts[2]
    assert [len(next(iter(p.patches.values())).features()) for p in prompts] == counts


@pytest.mark.parametrize("compression", [1, 2, 5])
def test_tiles_hold_all_of_the_image(smol, make_policy, compression):
    image = draw(SKILL.body, compression)
    tiles = make_policy(smol, rendering={}).network.vision.tiles(image)
    assert sum(map(ink, tiles)) == ink(image)


@pytest.mark.parametrize("part", ["skills", "history"])
def test_each_part_can_stay_text(qwen, make_policy, part):
    policy = make_policy(qwen, rendering={part: False})
    prompt = policy.prompter.prompt(HISTORY, [Skill(id="s", name="s", body="Mind the gap.")])
    text = policy.prompter.text([token for token in prompt.tokens if token >= 0])
    assert prompt.patches
    assert ("Mind the gap." in text, "earlier" in text) == (part == "skills", part == "history")


@pytest.mark.parametrize("family", ["qwen", "smol"])
def test_probabilities_are_those_of_the_model_given_the_pixels(family, request, make_policy):
    policy = make_policy(request.getfixturevalue(family), rendering={})
    network, vision = policy.network, policy.network.vision
    texts = ["first\n" * 50, "other\n" * 50]
    chats = [[HumanMessage("Task"), AIMessage(text), HumanMessage("Now")] for text in texts]
    batch = [Completion(policy.prompter.prompt(Conversation(c)), Random(0)) for c in chats]
    policy.sampler().write(batch)

    expected = []
    for text, c in zip(texts, batch, strict=True):
        image, image_token = draw(text, role="assistant"), network.model.config.image_token_id
        ids = torch.tensor([[image_token if t < 0 else t for t in c.prompt.tokens + c.tokens]])
        if family == "smol":
            options = {"do_resize": False, "do_image_splitting": False, "return_tensors": "pt"}
            content = [{"type": "image"}] * 2 + [{"type": "text", "text": "Task"}]
            processor = AutoProcessor.from_pretrained(policy.name)
            opening = processor.apply_chat_template([{"role": "user", "content": content}])
            inputs = processor(text=opening, images=vision.tiles(image), **options)
            assert inputs.pop("input_ids")[0, :-2].tolist() == ids[0, :138].tolist()
            del inputs["attention_mask"]
        else:
            page = np.pad(image, ((0, -image.height % 28), (0, 0), (0, 0)), constant_values=255)
            inputs = Qwen2VLImageProcessorPil()(images=[page], return_tensors="pt")
            inputs["mm_token_type_ids"] = (ids == image_token).int()
        logprobs = network.model(input_ids=ids, **inputs).logits[0].log_softmax(-1)
        expected += [logprobs[n - len(c.tokens) - 1, t].item() for n, t in enumerate(c.tokens)]

    assert [p for c in batch for p in c.logprobs] == pytest.approx(expected, abs=1e-4)
    assert reply_logprobs(network, batch, 1.0).tolist() == pytest.approx(expected, abs=1e-4)


def test_the_policy_chooses_the_compression_of_its_next_image(qwen, make_policy, monkeypatch):
    factors = iter([4.0, None, 2.0])
    monkeypatch.setattr(Policy, "read", lambda *_: ("go", next(factors)))
    problem = toy_problem()
    episode = Episode(problem.train[1], [SKILL])
    play(make_policy(qwen, rendering={}), problem.environment, [episode])
    assert [turn.shown_at for turn in episode.turns] == [1, 4, 1]
    first, second, third = (len(turn.completion.prompt.patches) for turn in episode.turns)
    assert second < first / 3 < third


def test_imitation_keeps_a_chosen_factor_and_tries_them_all_where_there_was_none(qwen, make_policy):
    policy = make_policy(qwen, rendering={})

    def factors(chosen):
        targets = [Target((Line("user", f"Task {n}"),), "go", chosen=chosen) for n in range(40)]
        return {policy.read(target.completion(policy)) for target in targets}

    assert factors(2.5) == {("go", 2.5)}
    assert factors(None) == {("go", factor) for factor in range(1, 6)}


@pytest.mark.parametrize("rank", [0, 4])
def test_training_goes_through_the_image_and_so_does_the_chat_model(qwen, run, rank):
    done = run(model=qwen, rendering={}, lora_rank=rank, updates=3)
    assert done.rows[1]["visual_tokens_per_step"] > 0
    assert done.rows[1]["gradient_norm"] > 0

    model = load_chat_model(done.out)
    sizes = []
    for factor in (1, 4):
        reply = AIMessage(SKILL.body, response_metadata={"compression": factor})
        sizes.append(model.invoke(["Task", reply, "Now"]).usage_metadata["input_tokens"])
    assert sizes[0] > 2 * sizes[1]
