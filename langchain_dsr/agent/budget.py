"""What a skill costs: whole, cut at a section boundary, or only listed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import shorten

from langchain_dsr.agent.prompt import LoadedSkill, Reason, Shown, instructions, wrap
from langchain_dsr.agent.sections import MAX_CHARS_A_TOKEN, last_that_fits, section_ends
from langchain_dsr.library import Skill

LISTING_CHARS = 200


@dataclass(frozen=True)
class Part:
    """How much of a skill is in the prompt, and what that costs."""

    shown: Shown | None = None
    chars: int = 0
    tokens: int = 0


@dataclass
class Slot:
    """A skill's place in the working set. It may show nothing, when internalized or crowded out.

    Attributes:
        idle: Requests since one last called for it.
        spare: It is only listed, however much room there is, since others serve the request.
    """

    skill: Skill
    reason: Reason
    scores: dict[str, float] = field(default_factory=dict)
    idle: int = 0
    part: Part = Part()
    spare: bool = False

    @cached_property
    def hash(self) -> str:
        """The skill's `content_hash`, which reads all of its text."""
        return self.skill.content_hash


def listing(skill: Skill) -> str:
    """Enough of a description to decide whether to load the skill."""
    short = shorten(skill.description, LISTING_CHARS, placeholder="...")
    return short if short != "..." else skill.description[:LISTING_CHARS]  # text without spaces


@dataclass(frozen=True)
class Budget:
    """The most that the skills in one prompt may cost, wrapper included.

    Attributes:
        internalized: The hashes of the skills that the model has learnt.
        tools: Whether the model can fetch what the prompt leaves out.
    """

    max_tokens: int
    count: Callable[[str], int]
    internalized: frozenset[str] = frozenset()
    tools: bool = True

    def visible(self, slots: Iterable[Slot]) -> list[LoadedSkill]:
        """What the model sees of these slots."""
        return [self._view(s, s.part.shown, s.part.chars) for s in slots if s.part.shown]

    def is_known(self, slot: Slot) -> bool:
        """Whether the model has learnt this text. One that is called by name is still shown."""
        implicit = slot.reason in ("routed", "pinned")
        return implicit and bool(self.internalized) and slot.hash in self.internalized

    def whole(self, slot: Slot) -> Part:
        """All of a skill. Its cost is exact whenever it could fit."""
        if self.is_known(slot):
            return Part()
        chars = len(instructions(slot.skill))
        if chars > self.max_tokens * MAX_CHARS_A_TOKEN:
            return Part("whole", chars, self.max_tokens + 1)
        return self._measure(slot, "whole", chars)

    def listed(self, slot: Slot) -> Part:
        """Only its name and description."""
        return Part() if self.is_known(slot) else self._measure(slot, "listed", 0)

    def largest(self, slot: Slot, limit: int) -> Part:
        """The most of a skill that costs no more than `limit`."""
        if (whole := self.whole(slot)).tokens <= limit:
            return whole
        ends = section_ends(instructions(slot.skill)[: self.max_tokens * MAX_CHARS_A_TOKEN])
        end = last_that_fits(ends, lambda end: self._measure(slot, "cut", end).tokens <= limit)
        if end > len(listing(slot.skill)):  # a shorter cut says less than the description
            return self._measure(slot, "cut", end)
        listed = self.listed(slot)
        return listed if listed.tokens <= limit else Part()

    def _measure(self, slot: Slot, shown: Shown, chars: int) -> Part:
        return Part(shown, chars, self.count(wrap(self._view(slot, shown, chars))))

    def _view(self, slot: Slot, shown: Shown, chars: int) -> LoadedSkill:
        skill = slot.skill
        return LoadedSkill(
            id=skill.id,
            name=skill.name,
            hash=slot.hash,
            text=listing(skill) if shown == "listed" else instructions(skill)[:chars],
            shown=shown,
            reason=slot.reason,
            scores=slot.scores,
            tools=self.tools,
        )
