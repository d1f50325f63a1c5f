"""The objective, against TRL's GRPOTrainer and against sums done by hand."""

import copy
from math import log
from random import Random
from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset
from training_toys import toy_config
from trl import GRPOConfig, GRPOTrainer

from langchain_dsr.training.learner import Learner, Lesson
from langchain_dsr.training.policy import Completion, Prompt, reply_logprobs
from langchain_dsr.training.rewards import group_advantages, step_rewards
from langchain_dsr.training.team import Team

REWARDS = [1.0, 0.0, 0.5, 0.0, 1.0, 1.0, 1.0, 1.0]  # the second group carries no signal


def padded(rows, side="right"):
    rows = [torch.as_tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side)


@pytest.mark.parametrize(("rank", "kl"), [(0, 0.0), (0, 0.3), (4, 0.0), (4, 0.3)])
def test_the_loss_and_its_gradient_are_trls(rank, kl, make_policy, tmp_path):
    policy = make_policy(lora_rank=rank, kl=kl, temperature=0.9, max_new_tokens=7, batch_tokens=9)
    learner = Learner(policy, Team("cpu"))
    prompts = [Prompt(list(range(10, 30)), {})] * 4 + [Prompt([10, 11, 50, 51], {})] * 4
    batch = [Completion(prompt, Random(n)) for n, prompt in enumerate(prompts)]
    policy.sampler().write(batch)
    for n, c in enumerate(batch):
        del c.tokens[2 + n :], c.logprobs[2 + n :]
    # Move away from the policy that sampled, so that the clip and the KL term both bite.
    torch.manual_seed(1)
    with torch.no_grad():
        for weight in policy.network.parameters().values():
            weight += 0.03 * torch.randn_like(weight)
    sampled = torch.tensor([logprob for c in batch for logprob in c.logprobs])
    ratios = (reply_logprobs(policy.network, batch, 0.9) - sampled).exp()
    assert (ratios > 1.2).any() and (ratios < 0.8).any()

    grouped = torch.tensor(REWARDS).view(2, 4)
    theirs = (grouped - grouped.mean(1, keepdim=True)) / (grouped.std(1, keepdim=True) + 1e-4)
    ours = [a for group in grouped.tolist() for (a,) in group_advantages([[r] for r in group])]
    assert ours == pytest.approx(theirs.flatten().tolist(), abs=1e-6)

    twin = copy.deepcopy(policy.network.model)
    oracle = GRPOTrainer(
        twin,
        reward_funcs=lambda completions, **_: [0.0] * len(completions),
        args=GRPOConfig(
            str(tmp_path), beta=kl, temperature=0.9, use_cpu=True, bf16=False, report_to=[]
        ),
        train_dataset=Dataset.from_dict({"prompt": ["x"]}),
    )
    oracle.model.eval()  # so that it does not rescale for gradient accumulation
    inputs = {
        "prompt_ids": padded([p.tokens for p in prompts], "left"),
        "prompt_mask": padded([[1] * len(p.tokens) for p in prompts], "left"),
        "completion_ids": padded([c.tokens for c in batch]),
        "completion_mask": padded([[1] * len(c.tokens) for c in batch]),
        "advantages": theirs.flatten(),
        # Nothing has moved the model that sampled, which is also the reference.
        "old_per_token_logps": padded([c.logprobs for c in batch]),
        "ref_per_token_logps": padded([c.logprobs for c in batch]),
        "num_items_in_batch": torch.tensor(len(sampled)),
    }
    expected = oracle._compute_loss(twin, inputs)
    expected.backward()

    loss = learner.backward(list(map(Lesson, batch, ours)), len(sampled), 0)
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    gradients = {name: weight.grad for name, weight in policy.network.parameters().items()}
    wanted = {name: p.grad for name, p in twin.named_parameters() if p.requires_grad}
    assert max(gradient.abs().max() for gradient in wanted.values()) > 0.01
    torch.testing.assert_close(gradients, wanted, atol=2e-5, rtol=1e-3)


def test_imitation_is_the_models_own_cross_entropy(make_policy):
    policy = make_policy()
    reply = Completion(Prompt([10, 11, 12], {}), tokens=[13, 14])
    ids, labels = torch.tensor([[10, 11, 12, 13, 14]]), torch.tensor([[-100] * 3 + [13, 14]])
    expected = policy.network.model(input_ids=ids, labels=labels).loss.item()
    assert Learner(policy, Team("cpu")).learn([Lesson(reply)])["loss"] == pytest.approx(expected)


@pytest.mark.parametrize("success", [True, False])
def test_compression_pays_only_on_success_and_an_invalid_step_costs(success):
    turns = [
        SimpleNamespace(compression=4, valid=True),
        SimpleNamespace(compression=1, valid=False),
    ]
    episode = SimpleNamespace(reward=0.5, success=success, turns=turns)
    expected = [0.5 + (0.01 * log(4) if success else 0), 0.4]
    assert step_rewards(episode, toy_config()) == pytest.approx(expected)


def test_a_long_episode_weighs_no_more_than_a_short_one():
    (short,), long = group_advantages([[1.0], [0.0] * 9])
    assert long == pytest.approx([-short] * 9)


def test_advantages_stay_bounded_when_only_steps_differ():
    advantages = group_advantages([[1.0, 0.9]] * 4)
    assert advantages == [pytest.approx([0.75**0.5, -(0.75**0.5)], abs=0.01)] * 4


def test_equal_rewards_give_exactly_no_advantage():
    assert group_advantages([[0.1] * 3, [0.1], [0.1] * 7]) == [[0] * 3, [0], [0] * 7]
