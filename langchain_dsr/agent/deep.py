"""Take the place that deepagents keeps for its own skills middleware."""

import sys
from functools import cache

from langchain.agents.middleware import AgentMiddleware

SLOT_NAME = "SkillsMiddleware"


def in_skills_slot(ours: type) -> type:
    """Return a class that deepagents also hands to its general-purpose subagent.

    It does that only for an instance of its own SkillsMiddleware, with that name. Its import takes
    seconds, so we look only if the program has made it.
    """
    theirs = getattr(sys.modules.get("deepagents.middleware.skills"), SLOT_NAME, None)
    return ours if theirs is None or issubclass(ours, theirs) else _join(ours, theirs)


@cache
def _join(ours: type, theirs: type) -> type:
    """Their type with our behaviour: none of their hooks may show through."""
    public = [name for name in vars(AgentMiddleware) if not name.startswith("_")]
    members = {name: getattr(ours, name) for name in [*public, "__module__", "__doc__"]}
    return type(ours.__name__, (ours, theirs), members | {"sources": ()})
