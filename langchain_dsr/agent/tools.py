"""The tools with which an agent finds more skills while it runs. None executes anything."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime

from langchain_dsr.agent.budget import Budget, Slot, listing
from langchain_dsr.agent.conversation import clip
from langchain_dsr.agent.files import read_bundled
from langchain_dsr.agent.loader import SkillLoader
from langchain_dsr.agent.prompt import (
    LOAD_TOOL,
    READ_TOOL,
    SEARCH_TOOL,
    as_text,
    element,
    instructions,
    read_on,
)
from langchain_dsr.agent.scope import Scope, current_scope, refuse_lost_filter
from langchain_dsr.agent.sections import MAX_CHARS_A_TOKEN, last_that_fits, section_ends
from langchain_dsr.agent.state import as_mapping, recall
from langchain_dsr.agent.turns import loading
from langchain_dsr.agent.working_set import advance
from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill
from langchain_dsr.library.skill import SKILL_FILE

logger = logging.getLogger(__name__)

WORTH_A_LOOK = 0.2  # the agent judges what a search finds, so the bar is lower than for loading
MIN_PAGE_TOKENS = 200

P = ParamSpec("P")
R = TypeVar("R")


def skill_tools(loader: SkillLoader) -> list[BaseTool]:
    """Build the three tools. Their docstrings are what the model reads."""
    retriever = loader.retriever

    def context(runtime: ToolRuntime[Any, Any]) -> tuple[Scope, list[Slot]]:
        stored, scope = recall(as_mapping(runtime.state)), current_scope(loader.filter)
        refuse_lost_filter(stored)
        return scope, loader.held(stored, scope)

    def find(name: str, scope: Scope, held: list[Slot]) -> Skill:
        own = [slot.skill for slot in held if name in (slot.skill.id, slot.skill.name)]
        skill = own[0] if len(own) == 1 else retriever.get_skill(name, filter=scope.filter)
        if not skill.routed and skill not in own:
            raise DSRError(
                "Only the user can call for this skill, by starting a message with /name."
            )
        return skill

    def search(query: str, runtime: ToolRuntime[Any, Any]) -> str:
        """Find skills (written know-how) beyond those you have. Describe the job in a sentence."""
        scope, held = context(runtime)
        ranking = retriever.rank(clip(query), filter=scope.filter)
        ranking = ranking.take(ranking.relevance >= WORTH_A_LOOK)
        given = [slot.skill for slot in held if slot.part.shown or loader.budget.is_known(slot)]
        picked = retriever.select(ranking, retriever.k, given=given) if ranking.skills else []
        skills = [ranking.skills[index] for index in picked]
        found = "".join(element(listing(s), {"id": s.id, "rest": LOAD_TOOL}) for s in skills)
        return found or "No further skill suits that."

    def load(skill: str, runtime: ToolRuntime[Any, Any]) -> tuple[str, str]:
        """Add a skill, by id, to the skills in your instructions."""
        scope, held = context(runtime)
        found = find(skill, scope, held)
        pins = [slot for slot in held if slot.reason == "pinned"]
        after = advance(held, pins, loading([found], held), loader.budget, retriever)
        shown = next(slot.part.shown for slot in after if slot.skill.id == found.id)
        if shown == "whole":
            answer = "Loaded. It is among the skills in your instructions."
        elif shown == "cut":
            answer = f"Its first sections are in your instructions. {READ_TOOL} has the rest."
        else:
            answer = f"There is no room for it in your instructions. Read it with {READ_TOOL}."
        # The loader picks the id up from here, and the text stays out of the messages.
        return answer, found.id

    def read(
        skill: str, runtime: ToolRuntime[Any, Any], path: str = "SKILL.md", start: int = 0
    ) -> str:
        """Read a file of a skill, from character `start`. The path "." lists its files."""
        found = find(skill, *context(runtime))
        is_main = path.lower().removeprefix("./") == SKILL_FILE
        text = instructions(found) if is_main else read_bundled(found, path)
        return _page(text, start, {"id": found.id, "file": path}, loader.budget)

    return [
        _tool(SEARCH_TOOL, search),
        _tool(LOAD_TOOL, load, response_format="content_and_artifact"),
        _tool(READ_TOOL, read),
    ]


def _tool(name: str, function: Callable[P, R], **options: Any) -> BaseTool:
    """A tool whose failure is told to the model instead of ending the run."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except DSRError as error:
            raise ToolException(as_text(str(error))) from error  # it may name files and skills
        except Exception as error:
            logger.exception("%s failed; the agent goes on.", name)
            raise ToolException("The skill library is not answering. Go on without it.") from error

    return StructuredTool.from_function(guarded, name=name, handle_tool_error=True, **options)


def _page(text: str, start: int, attributes: dict[str, str], budget: Budget) -> str:
    """As much from `start` as the budget holds, ending with a section or a line if it can."""
    if not 0 <= start <= len(text):
        raise DSRError(f"start must be from 0 to {len(text)}.")
    limit = max(budget.max_tokens, MIN_PAGE_TOKENS)
    window = text[start : start + limit * MAX_CHARS_A_TOKEN]

    def page(end: int) -> str:
        rest = {"rest": read_on(start + end)} if start + end < len(text) else {}
        return element(window[:end], attributes | rest)

    end = last_that_fits(range(1, len(window) + 1), lambda end: budget.count(page(end)) <= limit)
    if start + end < len(text):
        section = max((at for at in section_ends(window) if at <= end), default=0)
        breaks = section, window.rfind("\n", 0, end)
        end = next((at for at in breaks if at > end // 2), end or limit)
    return page(end)
