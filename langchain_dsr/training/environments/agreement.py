"""Score a reply against the one that was recorded."""

import json
import re
from difflib import SequenceMatcher

from langchain_dsr.traces import Message
from langchain_dsr.training.dataset import Decision
from langchain_dsr.training.folding import folded

_REPORT_OVERLAP = 0.5
_REPEATABLE_WORDS = 50
_SPARE_WORDS = 10


def agreement(reply: Message, decision: Decision) -> float:
    """How close a reply is to the recorded one, from 0 to 1. Only 1 is a success.

    Tool calls must have the same names and arguments, and little more text beside them than was
    recorded. Text must have the same words, except that a report on work done with tools need
    only share half of them.
    """
    recorded = decision.reply
    if recorded.tool_calls or reply.tool_calls:
        alike = SequenceMatcher(None, _call_parts(reply), _call_parts(recorded)).ratio()
        # Successes are imitated, so text that cost nothing would grow with every update.
        rambles = len(_words(reply)) > 2 * len(_words(recorded)) + _SPARE_WORDS
        return alike / 2 if rambles else alike
    words = SequenceMatcher(None, _words(reply), _words(recorded), autojunk=False)
    return min(1.0, words.quick_ratio() / _REPORT_OVERLAP) if decision.is_report else words.ratio()


def is_out_of_reach(decision: Decision) -> bool:
    """Whether only a long text, word for word, would agree with it."""
    reply = decision.reply
    return not (decision.is_report or reply.tool_calls) and len(_words(reply)) > _REPEATABLE_WORDS


def _call_parts(reply: Message) -> list[str]:
    """Each call's name and arguments, in an order that does not depend on how they were written."""
    calls = [
        [call.name, *sorted(json.dumps(pair, sort_keys=True) for pair in call.args.items())]
        for call in reply.tool_calls
    ]
    return [part for call in sorted(calls) for part in call]


def _words(reply: Message) -> list[str]:
    return re.findall(r"\w+|\S", folded(reply.content).strip().rstrip("."))
