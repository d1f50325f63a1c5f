"""Bring a thread's working set up to date. The node and the middleware both run this."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from langchain_dsr.agent import conversation
from langchain_dsr.agent.budget import Budget, Slot
from langchain_dsr.agent.manifest import SkillManifest
from langchain_dsr.agent.prompt import LoadedSkill
from langchain_dsr.agent.scope import FilterSource, Scope, as_names, current_scope, note_filter
from langchain_dsr.agent.state import WorkingSet, recall, to_held, to_slot
from langchain_dsr.agent.tokens import estimate_tokens
from langchain_dsr.agent.turns import SUITED, Turn, loading
from langchain_dsr.agent.working_set import advance
from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.library import compile_filter

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever
    from langchain_dsr.routing import Ranking

logger = logging.getLogger(__name__)

MAX_REPLAYED = 6  # requests read back in a conversation that comes without its working set


class LoaderOptions(TypedDict, total=False):
    """The keyword arguments of `DSRMiddleware` and `SkillLoaderNode`.

    Attributes:
        max_tokens: The most that the skills in one prompt may cost. 4,000 by default.
        pinned: Names or ids of skills that are always loaded.
        filter: Which skills exist for this agent: a metadata filter, or a function from the
            LangGraph runtime to one.
        internalized: A `SkillManifest`, its file or its checkpoint's folder. Its skills are not
            loaded while their text is unchanged.
        count_tokens: Your model's own count. The default is an estimate that errs high.
        tools: Whether the model gets the tools that search for skills, load one and read on.
    """

    max_tokens: int
    pinned: str | Sequence[str]
    filter: FilterSource
    internalized: SkillManifest | str | os.PathLike[str] | None
    count_tokens: Callable[[str], int]
    tools: bool


class Loaded(NamedTuple):
    """The skills for the next prompt, and the working set to store."""

    skills: list[LoadedSkill]
    working_set: WorkingSet


class PinError(DSRError):
    """A request pins a skill that it cannot have."""


class SkillLoader:
    """Holds settings and nothing of any thread, so one serves them all at once."""

    def __init__(
        self,
        retriever: DSRRetriever,
        *,
        max_tokens: int = 4000,
        pinned: str | Sequence[str] = (),
        filter: FilterSource = None,
        internalized: SkillManifest | str | os.PathLike[str] | None = None,
        count_tokens: Callable[[str], int] = estimate_tokens,
        tools: bool = True,
        **unknown: object,
    ) -> None:
        for name in unknown:
            raise DSRError(
                f"Unknown option {name!r}.{suggest(name, LoaderOptions.__annotations__)}"
            )
        if not hasattr(retriever, "rank"):
            raise DSRError(
                f"Skills are loaded by a DSRRetriever, not a {type(retriever).__name__}. "
                "Pass DSRRetriever.from_directory(folder)."
            )
        if not isinstance(max_tokens, int) or max_tokens < 1:
            raise DSRError(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
        fixed_filter = None if callable(filter) else filter
        compile_filter(fixed_filter)
        if not isinstance(internalized, SkillManifest | None):
            internalized = SkillManifest.load(internalized)
        known = internalized.hashes if internalized else frozenset()

        self.retriever = retriever
        self.filter = filter
        self.budget = Budget(max_tokens, lru_cache(256)(count_tokens), known, tools)
        self._pins = [
            retriever.get_skill(name, filter=fixed_filter).id for name in as_names(pinned)
        ]
        self._settings = _digest(max_tokens, self._pins, sorted(known), tools)

    def load(self, state: Mapping[str, Any], messages: Sequence[Any]) -> Loaded:
        """Return the skills for this state. A failure is logged, and the agent goes on."""
        before = note_filter(recall(state), messages)
        scope = current_scope(self.filter)
        try:
            return self._load(before, messages, scope)
        except PinError:
            raise
        except Exception:
            logger.exception("The skills could not be read; the agent goes on without them.")
            return Loaded([], before)

    def held(self, working_set: WorkingSet, scope: Scope) -> list[Slot]:
        """The working set's skills as they are on disk now, less any that the scope hides."""
        held = working_set["held"]
        skills = self.retriever.get_skills([entry["id"] for entry in held], filter=scope.filter)
        slots = (to_slot(entry, skills[entry["id"]]) for entry in held if entry["id"] in skills)
        return [slot for slot in slots if slot.skill.routed or slot.reason in ("pinned", "asked")]

    def _load(self, before: WorkingSet, messages: Sequence[Any], scope: Scope) -> Loaded:
        slots = self.held(before, scope)
        now = before | {
            "held": [to_held(slot) for slot in slots],
            "seen": conversation.latest_key(messages) or before["seen"] or "",
            "filter": _digest(scope.filter),
            "settings": _digest(self._settings, scope.pins),
        }
        fetched = conversation.just_loaded(messages)
        if now == before and not fetched:
            return Loaded(self.budget.visible(slots), before)

        pins = self._pinned(scope)
        turns: list[Turn] = []
        if now["filter"] != before["filter"]:
            now["routed"] = None
        if now["seen"] != before["seen"] or now["filter"] != before["filter"]:
            turns, complete = self._turns(messages, now["routed"], scope)
            now["routed"] = now["seen"] if complete else now["routed"]
        if fetched:
            skills = self.retriever.get_skills(fetched, filter=scope.filter)
            turns.append(loading([skills[id_] for id_ in fetched if id_ in skills], slots))
        for turn in turns or [Turn()]:
            slots = advance(slots, pins, turn, self.budget, self.retriever)
        now["held"] = [to_held(slot) for slot in slots]
        return Loaded(self.budget.visible(slots), now)

    def _pinned(self, scope: Scope) -> list[Slot]:
        own = self.retriever.get_skills(self._pins, filter=scope.filter)
        skills = [own[id_] for id_ in self._pins if id_ in own]
        for name in scope.pins:
            try:
                skills.append(self.retriever.get_skill(name, filter=scope.filter))
            except DSRError as error:
                if not scope.delegated:
                    raise PinError(f"In pinned_skills: {error}") from error
                # A subagent inherits the pins, but may have a narrower library than its parent.
                logger.warning("A subagent goes on without one of pinned_skills. %s", error)
        return [Slot(skill, "pinned") for skill in skills]

    def _turns(
        self, messages: Sequence[Any], routed: str | None, scope: Scope
    ) -> tuple[list[Turn], bool]:
        """The requests since `routed` or the topic's start, and whether all could be ranked."""
        turns: list[Turn] = []
        for request in islice(conversation.requests_since(messages, routed), MAX_REPLAYED):
            named = [slot for name in request.commands if (slot := self._command(name, scope))]
            try:
                suited = self._suited(request.after_commands if named else request.query, scope)
            except Exception:
                logger.exception("Routing failed; the agent goes on with the skills that it has.")
                return [Turn(named), *turns], False
            turns.insert(0, Turn(named, suited, request))
            if turns[0].starts_topic:
                break
        return turns, True

    def _suited(self, query: str, scope: Scope) -> Ranking | None:
        if not query:
            return None
        ranking = self.retriever.rank(query, filter=scope.filter)
        suits = ranking.relevance >= SUITED
        return ranking.take(suits) if suits.any() else None

    def _command(self, name: str, scope: Scope) -> Slot | None:
        try:
            skill = self.retriever.get_skill(name, filter=scope.filter)
        except DSRError as error:  # "/tmp is full" must not stop the agent
            logger.warning("/%s is read as plain text. %s", name, error)
            return None
        return Slot(skill, "asked") if skill.routed or not scope.delegated else None


def _digest(*values: Any) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:12]
