"""Find skills by id or name, as their files read now."""

from collections.abc import Iterable

import numpy as np

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import as_on_disk
from langchain_dsr.index.view import View
from langchain_dsr.library import Filter, Skill, compile_filter


def find_skills(index: SkillIndex, ids: Iterable[str], filter: Filter | None) -> dict[str, Skill]:
    """The skills with these ids, less any that are gone or that the filter hides."""
    with index.reading() as (db, view):
        rows = [view.row_of[id_] for id_ in ids if id_ in view.row_of]
        stored = view.skills(db, rows)
    passes = compile_filter(filter)
    current = map(as_on_disk, stored, map(view.root, rows))
    return {skill.id: skill for skill in current if skill and passes(skill.fields)}


def find_skill(index: SkillIndex, id_or_name: str, filter: Filter | None) -> Skill:
    """The one skill with this id or name. An error tells nothing of what the filter hides."""
    with index.reading() as (_, view):
        by_id = [id_or_name] if id_or_name in view.row_of else []
        by_name = [view.ids[row] for row in view.rows_by_name.get(id_or_name.casefold(), ())]
    found = list(
        (find_skills(index, by_id, filter) or find_skills(index, by_name, filter)).values()
    )
    if len(found) > 1:
        ids = ", ".join(sorted(skill.id for skill in found)[:8])
        raise DSRError(f"{len(found)} skills are named {id_or_name!r}. Use an id: {ids}.")
    if not found:
        raise DSRError(f"There is no skill {id_or_name!r}.{_hint(view, id_or_name, filter)}")
    return found[0]


def _hint(view: View, wrong: str, filter: Filter | None) -> str:
    labels = view.ids if "/" in wrong else view.names
    known = {labels[row] for row in np.flatnonzero(view.matching(filter))} - {wrong}
    return suggest(wrong[:200], known) or " Search the library to find its id."
