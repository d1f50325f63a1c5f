"""The model that acts and learns."""

from pathlib import Path

import torch

from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.policy.prompts import Prompter
from langchain_dsr.training.policy.sampling import Completion, Sampler
from langchain_dsr.training.rendering import split_compression


class Policy:
    """A network, the way its prompts are written, and the way its replies are read."""

    def __init__(
        self, name: str, config: Skill0Config, device: torch.device, weights: Path | None = None
    ) -> None:
        self.name = name
        self.config = config
        self.network = Network(name, config, device, weights)
        self.prompter = Prompter(self.network, config)

    def sampler(self) -> Sampler:
        """A sampler for the weights as they are now."""
        return Sampler(self.network, self.is_finished, self.config.temperature)

    def read(self, completion: Completion, reply_start: str = "") -> tuple[str, float | None]:
        """The action in a completion, and the compression that it chose, if any."""
        text = self.prompter.text(completion.tokens)
        for stop in filter(None, self.config.stop):
            text = text.partition(stop)[0]
        text = (reply_start + text).strip()
        return split_compression(text) if self.config.rendering else (text, None)

    def is_finished(self, completion: Completion) -> bool:
        """Whether it has ended its turn, reached a stop string, or used up its tokens."""
        tokens = completion.tokens
        if tokens[-1] in self.prompter.ends or len(tokens) >= self.config.max_new_tokens:
            return True
        return any(stop in self.prompter.text(tokens) for stop in self.config.stop if stop)
