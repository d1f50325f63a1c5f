"""Record what an agent did with its skills, and read it back."""

from langchain_dsr.traces.messages import Message, ToolCall
from langchain_dsr.traces.reader import add_reward, find_trace, iter_traces, read_traces
from langchain_dsr.traces.schema import ModelCall, SkillUse, Trace

__all__ = [
    "Message",
    "ModelCall",
    "SkillUse",
    "ToolCall",
    "Trace",
    "add_reward",
    "find_trace",
    "iter_traces",
    "read_traces",
]
