"""Record what an agent did with its skills, and read it back."""

from langchain_dsr.traces.messages import Message, ToolCall
from langchain_dsr.traces.reader import add_reward, find_trace, iter_traces, read_traces
from langchain_dsr.traces.recorder import TraceRecorder
from langchain_dsr.traces.schema import ModelCall, SkillUse, Trace
from langchain_dsr.traces.stats import SkillStats, skill_stats

__all__ = [
    "Message",
    "ModelCall",
    "SkillStats",
    "SkillUse",
    "ToolCall",
    "Trace",
    "TraceRecorder",
    "add_reward",
    "find_trace",
    "iter_traces",
    "read_traces",
    "skill_stats",
]
