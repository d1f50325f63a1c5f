"""The model as a policy: prompts, images, sampling and log-probabilities."""

from langchain_dsr.training.policy.policy import Policy
from langchain_dsr.training.policy.prefix_tree import packs
from langchain_dsr.training.policy.prompts import Prompt
from langchain_dsr.training.policy.sampling import Completion
from langchain_dsr.training.policy.scoring import reply_logprobs

__all__ = ["Completion", "Policy", "Prompt", "packs", "reply_logprobs"]
