"""The log-probabilities of replies, with a gradient."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.policy.prefix_tree import PrefixTree
from langchain_dsr.training.policy.sampling import Completion

_ROWS_AT_ONCE = 64


def reply_logprobs(
    network: Network, completions: Sequence[Completion], temperature: float
) -> Tensor:
    """One forward pass, with logits only where a reply's token is predicted.

    Returns:
        The log-probability of each token of each reply, end to end: (tokens,).
    """
    tree = PrefixTree()
    predictors: list[int] = []
    for c in completions:
        path = tree.add(c.prompt.tokens + c.tokens[:-1], c.prompt.patches)
        predictors += path[-len(c.tokens) :]
    row_of = {node: row for row, node in enumerate(dict.fromkeys(predictors))}
    logits = network.logits(tree, list(row_of))  # (distinct predictors, vocabulary)

    def log_total(part: Tensor) -> Tensor:
        return (part.float() / temperature).logsumexp(-1)

    # In parts that are recomputed on the way back, no float32 copy of all the logits is held.
    totals = torch.cat(
        [checkpoint(log_total, part, use_reentrant=False) for part in logits.split(_ROWS_AT_ONCE)]
    )
    rows = network.tensor([row_of[node] for node in predictors])
    tokens = network.tensor([token for c in completions for token in c.tokens])
    return logits[rows, tokens].float() / temperature - totals[rows]
