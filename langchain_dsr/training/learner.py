"""Turn a batch of replies into optimizer steps."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from langchain_dsr.training.loss import grpo_loss
from langchain_dsr.training.policy import Completion, Policy, packs, reply_logprobs
from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.team import Team

logger = logging.getLogger(__name__)

_MAX_GRADIENT_NORM = 1.0
_OPTIMIZER_FILE = "optimizer.safetensors"


class Lesson(NamedTuple):
    """A reply that the policy just sampled and its advantage, or, with None, one to imitate."""

    completion: Completion
    advantage: float | None = None


class Learner:
    """Minimises the token mean of the GRPO loss, plus that of the imitation loss."""

    def __init__(self, policy: Policy, team: Team, weights: Path | None = None) -> None:
        self._policy, self._team, self._config = policy, team, policy.config
        self._parameters = policy.network.parameters()
        self._rate = self._config.learning_rate or (2e-4 if self._config.lora_rank else 1e-6)
        self._optimizer = torch.optim.AdamW(self._parameters.values(), self._rate, weight_decay=0)
        # With LoRA, the starting model is this one with its adapter switched off.
        needs_copy = self._config.kl and not self._config.lora_rank
        self._start = Network(policy.name, self._config, team.device) if needs_copy else None
        if weights:
            self._load(weights)

    def pace(self, left: float) -> None:
        """Set the learning rate for a step that has this share of the run still ahead of it."""
        share = left / self._config.cooldown if left < self._config.cooldown else 1
        self._optimizer.param_groups[0]["lr"] = self._rate * share

    def learn(self, lessons: Sequence[Lesson]) -> dict[str, float]:
        """Step on this process's lessons and those of the others. Returns metrics."""
        counts = [
            sum(len(c.tokens) for c, advantage in lessons if (advantage is None) == imitated)
            for imitated in (False, True)
        ]
        # Without a KL term, a reply with no advantage has no gradient. It still counts in the mean.
        useful = [lesson for lesson in lessons if lesson.advantage != 0 or self._config.kl]
        totals = self._team.total(self._policy.network.tensor([*counts, len(useful)])).tolist()
        metrics = {"loss": 0.0, "gradient_norm": 0.0}
        for _ in range(self._config.passes if totals[2] else 0):
            loss = self.backward(useful, *totals[:2])
            norm = torch.nn.utils.clip_grad_norm_(self._parameters.values(), _MAX_GRADIENT_NORM)
            if not (loss + norm).isfinite():
                logger.warning("The loss or its gradient is not finite. The step was skipped.")
                self._optimizer.zero_grad()
                return {"skipped": 1}
            self._optimizer.step()
            self._optimizer.zero_grad()
            metrics = {"loss": loss.item(), "gradient_norm": norm.item()}
        return metrics

    def backward(self, lessons: Sequence[Lesson], sampled: int, imitated: int) -> Tensor:
        """Leave the gradient on the weights, given the team's token counts. Returns the loss."""
        total = torch.zeros((), device=self._team.device)
        sequences = [c.prompt.tokens + c.tokens for c, _ in lessons]
        for pack in packs(sequences, self._policy.network.batch_tokens):
            on_policy, imitation = self._losses([lessons[index] for index in pack])
            loss = on_policy / max(sampled, 1) + imitation / max(imitated, 1)
            loss.backward()
            total += loss.detach()
        for weight in self._parameters.values():
            local = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self._team.total(local)
        return self._team.total(total)

    def save(self, folder: Path) -> None:
        """Write the optimizer's state, without pickle."""
        state = {
            f"{name}/{key}": value
            for name, weight in self._parameters.items()
            for key, value in self._optimizer.state.get(weight, {}).items()
        }
        save_file(state, folder / _OPTIMIZER_FILE)

    def _load(self, folder: Path) -> None:
        state = self._optimizer.state_dict()
        number = {name: n for n, name in enumerate(self._parameters)}
        for label, value in load_file(folder / _OPTIMIZER_FILE).items():
            name, _, key = label.rpartition("/")
            state["state"].setdefault(number[name], {})[key] = value.clone()
        self._optimizer.load_state_dict(state)

    def _losses(self, lessons: list[Lesson]) -> tuple[Tensor, Tensor]:
        """The sums of the two losses over the tokens of one pack."""
        network, config = self._policy.network, self._config
        own = [(c, advantage) for c, advantage in lessons if advantage is not None]
        sampled = [c for c, _ in own]
        reference = self._reference_logprobs(sampled) if config.kl and own else None
        imitated = [c for c, advantage in lessons if advantage is None]
        logprobs = reply_logprobs(network, sampled + imitated, config.temperature)
        then = network.tensor([logprob for c in sampled for logprob in c.logprobs])
        advantages = network.tensor([advantage for c, advantage in own for _ in c.tokens])
        now, targets = logprobs[: len(then)], logprobs[len(then) :]
        loss = grpo_loss(now, then, advantages, clip=config.clip, kl=config.kl, reference=reference)
        return loss.sum(), -targets.sum()

    @torch.no_grad()
    def _reference_logprobs(self, completions: list[Completion]) -> Tensor:
        network = self._start or self._policy.network
        with network.adapter.disable_adapter() if network.adapter else nullcontext():
            return reply_logprobs(network, completions, self._config.temperature)
