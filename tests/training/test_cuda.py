"""bfloat16 on a GPU."""

from random import Random

import pytest
import torch
from training_toys import Coin, Letters, toy_problem

from langchain_dsr.training import load_chat_model
from langchain_dsr.training.policy import Completion, Prompt, reply_logprobs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = {"device": "cuda", "bf16": None}


@pytest.mark.parametrize("rank", [0, 4])
def test_it_computes_in_bf16_and_agrees_with_float32(make_policy, rank):
    policy = make_policy(lora_rank=rank, max_new_tokens=8, **CUDA)
    kinds = set()
    head = policy.network.model.get_output_embeddings()
    head.register_forward_hook(lambda _, __, logits: kinds.add((logits.dtype, logits.is_cuda)))
    batch = [Completion(Prompt(list(range(10, 40 + n % 3)), {}), Random(n)) for n in range(12)]
    policy.sampler().write(batch)
    sampled = torch.tensor([logprob for c in batch for logprob in c.logprobs])
    for network in (policy.network, make_policy(lora_rank=rank).network):
        assert (reply_logprobs(network, batch, 1.0).cpu() - sampled).abs().mean() < 0.03
    assert kinds == {(torch.bfloat16, True)}
    assert {weight.dtype for weight in policy.network.parameters().values()} == {torch.float32}


@pytest.mark.parametrize("rank", [0, 4])
def test_it_learns_and_the_checkpoint_loads_on_either_device(run, rank):
    settings = {"updates": 25, "validate_every": 25, "group_size": 16, "max_new_tokens": 1}
    done = run(toy_problem(Letters), lora_rank=rank, kl=0.01, **settings, **CUDA)
    assert done.rows[1]["reward"] < 0.4 < 0.8 < done.rows[-1]["reward"]
    for device in ("cuda", "cpu"):
        assert load_chat_model(done.out, device=device).invoke("Do 0\n\nGo.").text.isalpha()


def test_it_resumes(run, tmp_path):
    def interrupted():
        if any((tmp_path / "run").glob("checkpoint-*")):
            raise KeyboardInterrupt
        return Coin()

    with pytest.raises(KeyboardInterrupt):
        run(toy_problem(interrupted), **CUDA)
    run(**CUDA).assert_same_as(run(name="whole", **CUDA), tolerance=1e-3)


def test_it_trains_through_images(run, qwen):
    row = run(model=qwen, rendering={}, **CUDA).rows[1]
    assert row["visual_tokens_per_step"] > 0 and row["gradient_norm"] > 0
