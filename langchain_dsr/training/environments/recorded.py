"""Train from traces alone: the policy faces recorded decisions, and no tool is run."""

import logging
import os
from collections import Counter
from collections.abc import Callable
from functools import partial

from langchain_core.messages import AIMessage

from langchain_dsr.errors import DSRError
from langchain_dsr.traces import Message
from langchain_dsr.training.conversation import Conversation, read_reply, write_reply
from langchain_dsr.training.dataset import Dataset, Decision, load_dataset
from langchain_dsr.training.dataset.records import Run
from langchain_dsr.training.environments.agreement import agreement, is_out_of_reach
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.tasks import Demonstration, Task

logger = logging.getLogger(__name__)

Score = Callable[[Message, Decision], float]

_ENOUGH_RUNS = 5


class RecordedEnvironment:
    """Poses the decisions in `task.data["decisions"]`, each with its recorded history."""

    def __init__(self, score: Score = agreement) -> None:
        self._score = score

    def reset(self, task: Task) -> Step:
        """The longest prompt comes first, so that the check before training covers them all."""
        decisions: list[Decision] = task.data["decisions"]
        self._left = sorted(decisions, key=lambda decision: len(decision.model_dump_json()))
        self._count = len(decisions)
        return Step(_conversation(self._left[-1]))

    def step(self, action: str) -> Step:
        """Score the reply. The episode ends at the first that falls short."""
        reply = read_reply(action)
        valid = not reply.invalid_tool_calls
        score = self._score(Message.from_langchain(reply), self._left.pop()) if valid else 0.0
        if score < 1 or not self._left:
            return Step(reward=score / self._count, done=True, success=score >= 1, valid=valid)
        return Step(_conversation(self._left[-1]), reward=score / self._count)


def traces_problem(
    path: str | os.PathLike[str],
    *,
    score: Score = agreement,
    history: int | None = None,
    seed: int = 0,
) -> Problem:
    """A problem from a folder of traces, or from an export of one.

    The recorded replies are demonstrations for the warm start, and after it only the answers
    that fresh samples are scored against. Each decision is a training task. A validation task is
    a whole run, so that many easy decisions cannot hide the one that needs the skill.

    Args:
        score: From 0 to 1, for a reply at a decision. Only 1 is a success.
        history: How many earlier turns of a conversation stay in a prompt. By default, all.
    """
    if history is not None and history < 0:
        raise DSRError(f"history is a number of turns to keep, from 0 up, not {history}.")
    dataset = load_dataset(path, seed)
    _warn_of_poor_odds(dataset, score)
    if history is not None:
        for run in (*dataset.train, *dataset.validation):
            run.decisions = [decision.recent(history) for decision in run.decisions]
    decisions = [(run, decision) for run in dataset.train for decision in run.decisions]
    return Problem(
        partial(RecordedEnvironment, score),
        dataset.skills,
        train=[_task(run, [decision]) for run, decision in decisions],
        validation=[_task(run, run.decisions) for run in dataset.validation],
        demonstrations=[
            Demonstration(_conversation(decision), _written(decision.reply), run.skills)
            for run, decision in decisions
        ],
    )


def _warn_of_poor_odds(dataset: Dataset, score: Score) -> None:
    """Say before hours are spent what would otherwise show only at the end."""
    runs = Counter(id_ for run in dataset.train for id_ in run.skills)
    if few := len(dataset.rare_skills) + sum(count < _ENOUGH_RUNS for count in runs.values()):
        logger.warning(
            "%d of %d skills have fewer than %d runs to learn from, and are unlikely to be "
            "internalized. Record more requests for those that matter, in different words.",
            few,
            len(dataset.rare_skills) + len(runs),
            _ENOUGH_RUNS,
        )
    wordy = sum(any(map(is_out_of_reach, run.decisions)) for run in dataset.validation)
    if wordy and score is agreement:
        logger.warning(
            "%d of %d validation runs have a long reply in prose, which succeeds only word for "
            "word. To judge it by its meaning, pass traces_problem a score of your own.",
            wordy,
            len(dataset.validation),
        )


def _task(run: Run, decisions: list[Decision]) -> Task:
    data = {"decisions": decisions}
    return Task(instruction=run.task, skills=run.skills, excerpts=run.excerpts, data=data)


def _conversation(decision: Decision) -> Conversation:
    return Conversation([message.to_langchain() for message in decision.prompt], decision.tools)


def _written(reply: Message) -> str:
    return write_reply(
        AIMessage(reply.content, tool_calls=[c.model_dump() for c in reply.tool_calls])
    )
