"""Skills, and finding and parsing the files that hold them."""

from langchain_dsr.library.filters import Filter, compile_filter
from langchain_dsr.library.loader import Library, Roots, bundled_skills, load_library
from langchain_dsr.library.skill import Notice, Skill

__all__ = [
    "Filter",
    "Library",
    "Notice",
    "Roots",
    "Skill",
    "bundled_skills",
    "compile_filter",
    "load_library",
]
