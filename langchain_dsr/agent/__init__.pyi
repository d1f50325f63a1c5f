from .manifest import InternalizedSkill as InternalizedSkill, SkillManifest as SkillManifest
from .middleware import DSRMiddleware as DSRMiddleware
from .node import SkillLoaderNode as SkillLoaderNode
from .prompt import LoadedSkill as LoadedSkill, format_skills as format_skills
from .state import SkillState as SkillState
