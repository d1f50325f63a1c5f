"""Load: keep the right skills in an agent's prompt, within a token budget."""

from langchain_dsr.agent.manifest import InternalizedSkill, SkillManifest
from langchain_dsr.agent.prompt import LoadedSkill, format_skills

__all__ = ["InternalizedSkill", "LoadedSkill", "SkillManifest", "format_skills"]
