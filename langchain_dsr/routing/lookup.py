"""Find skills by id or name, as their files read now."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import compress

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import as_on_disk
from langchain_dsr.index.view import View
from langchain_dsr.library import Filter, Skill, compile_filter


class SkillLookup:
    """An agent asks for its skills on every model call, so the catalog's answers are kept."""

    def __init__(self, index: SkillIndex) -> None:
        self._index = index
        self._remembered = lru_cache(maxsize=256)(self._stored)

    def by_ids(self, ids: Iterable[str], filter: Filter | None) -> dict[str, Skill]:
        """The skills with these ids, less any that are gone or that the filter hides."""
        version, passes = self._index.version(), compile_filter(filter)
        stored = (self._remembered if version else self._stored)(tuple(ids), version)
        current = (as_on_disk(skill, root) for skill, root in stored)
        return {skill.id: skill for skill in current if skill and passes(skill.fields)}

    def by_id_or_name(self, wanted: str, filter: Filter | None) -> Skill:
        """The one skill with this id or name. An error tells nothing of what the filter hides."""
        with self._index.reading() as (_, view):
            named = [view.ids[row] for row in view.rows_by_name.get(wanted.casefold(), ())]
        found = self.by_ids([wanted], filter) or self.by_ids(named, filter)
        if len(found) > 1:
            ids = ", ".join(sorted(found)[:8])
            raise DSRError(f"{len(found)} skills are named {wanted!r}. Use an id: {ids}.")
        if not found:
            raise DSRError(f"There is no skill {wanted!r}.{_hint(view, wanted, filter)}")
        return next(iter(found.values()))

    def _stored(self, ids: tuple[str, ...], version: str) -> list[tuple[Skill, str]]:
        with self._index.reading() as (db, view):
            rows = [view.row_of[id_] for id_ in ids if id_ in view.row_of]
            return list(zip(view.skills(db, rows), map(view.root, rows), strict=True))


def _hint(view: View, wrong: str, filter: Filter | None) -> str:
    labels = view.ids if "/" in wrong else view.names
    known = set(compress(labels, view.matching(filter))) - {wrong}
    return suggest(wrong[:200], known) or " Search the library to find its id."
