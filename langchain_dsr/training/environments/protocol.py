"""What the trainer asks of an environment."""

from typing import NamedTuple, Protocol

from langchain_dsr.training.conversation import Conversation
from langchain_dsr.training.tasks import Task


class Step(NamedTuple):
    """What an environment answers.

    Attributes:
        observation: Text, which is added to the episode's history, or a whole conversation,
            from an environment that keeps its own.
        reward: Summed over the episode.
        success: Whether the task is solved. It is read on the last step.
        valid: False if the action could not be understood.
        reply_start: Text that the next reply must begin with, such as `Answer:`.
    """

    observation: str | Conversation = ""
    reward: float = 0.0
    done: bool = False
    success: bool = False
    valid: bool = True
    reply_start: str = ""


class Environment(Protocol):
    """Plays one episode. If it has a `close()` method, that is called at the end."""

    def reset(self, task: Task) -> Step:
        """Begin the task."""

    def step(self, action: str) -> Step:
        """Carry out what the policy wrote."""
