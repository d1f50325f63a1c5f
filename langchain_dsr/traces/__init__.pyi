from .messages import Message as Message, ToolCall as ToolCall
from .reader import (
    add_reward as add_reward,
    find_trace as find_trace,
    iter_traces as iter_traces,
    read_traces as read_traces,
)
from .recorder import TraceRecorder as TraceRecorder
from .schema import ModelCall as ModelCall, SkillUse as SkillUse, Trace as Trace
from .stats import SkillStats as SkillStats, skill_stats as skill_stats
