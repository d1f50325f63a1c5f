"""The GRPO objective."""

import torch
from torch import Tensor


def grpo_loss(
    logprobs: Tensor,
    sampled: Tensor,
    advantages: Tensor,
    *,
    clip: float,
    kl: float = 0.0,
    reference: Tensor | None = None,
) -> Tensor:
    """The clipped loss of each generated token. All the tensors have the shape (tokens,).

    Args:
        logprobs: Under the policy now.
        sampled: Under the policy when it wrote the token.
        advantages: Of the step that the token belongs to.
        clip: How far the ratio of the two may move from 1 and still earn anything.
        kl: The weight of KL(policy || reference).
        reference: Log-probabilities under the starting model, if there is a KL term.
    """
    ratio = (logprobs - sampled).exp()
    loss = -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
    if reference is None:
        return loss
    gap = reference - logprobs
    # Weighted by the ratio, the k3 estimate has the gradient of the KL as well as its value.
    return loss + kl * ratio * (gap.exp() - gap - 1)
