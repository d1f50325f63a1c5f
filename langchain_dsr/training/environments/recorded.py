"""Train from traces alone: the policy faces recorded decisions, and no tool is run."""

import json
import os
import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

from langchain_core.messages import AIMessage

from langchain_dsr.traces import Message
from langchain_dsr.training.conversation import Conversation, read_reply, write_reply
from langchain_dsr.training.dataset import Decision, load_dataset
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.tasks import Demonstration, Task

Score = Callable[[Message, Decision], float]

_REPORT_OVERLAP = 0.5


def agreement(reply: Message, decision: Decision) -> float:
    """How close a reply is to the recorded one, from 0 to 1. Only 1 is a success.

    Tool calls must have the same names and arguments. Text must have the same words, except
    that a report on work done with tools need only share half of them.
    """
    recorded = decision.reply
    if recorded.tool_calls or reply.tool_calls:
        return SequenceMatcher(None, _call_parts(reply), _call_parts(recorded)).ratio()
    words = SequenceMatcher(None, _words(reply), _words(recorded), autojunk=False)
    return min(1.0, words.quick_ratio() / _REPORT_OVERLAP) if decision.is_report else words.ratio()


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
    path: str | os.PathLike[str], *, score: Score = agreement, seed: int = 0
) -> Problem:
    """A problem from a folder of traces, or from an export of one.

    The recorded replies are demonstrations for the warm start, and after it only the answers
    that fresh samples are scored against. Each decision is a training task. A validation task is
    a whole run, so that many easy decisions cannot hide the one that needs the skill.
    """
    dataset = load_dataset(path, seed)
    decisions = [(run, decision) for run in dataset.train for decision in run.decisions]
    return Problem(
        partial(RecordedEnvironment, score),
        dataset.skills,
        train=[
            Task(instruction=run.task, skills=run.skills, data={"decisions": [decision]})
            for run, decision in decisions
        ],
        validation=[
            Task(instruction=run.task, skills=run.skills, data={"decisions": run.decisions})
            for run in dataset.validation
        ],
        demonstrations=[
            Demonstration(_conversation(decision), _written(decision.reply), run.skills)
            for run, decision in decisions
        ],
    )


def _conversation(decision: Decision) -> Conversation:
    return Conversation([message.to_langchain() for message in decision.prompt], decision.tools)


def _written(reply: Message) -> str:
    return write_reply(
        AIMessage(reply.content, tool_calls=[c.model_dump() for c in reply.tool_calls])
    )


def _call_parts(reply: Message) -> list[str]:
    """Each call's name and arguments, in an order that does not depend on how they were written."""
    calls = [
        [call.name, *sorted(json.dumps(pair, sort_keys=True) for pair in call.args.items())]
        for call in reply.tool_calls
    ]
    return [part for call in sorted(calls) for part in call]


def _words(reply: Message) -> list[str]:
    return re.findall(r"\w+|\S", reply.content.casefold().strip().rstrip("."))
