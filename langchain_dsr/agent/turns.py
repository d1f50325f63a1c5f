"""What one request asks for, and how surely."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from langchain_dsr.agent.budget import Slot
from langchain_dsr.agent.conversation import Request
from langchain_dsr.agent.prompt import Reason, instructions
from langchain_dsr.index.terms import split_terms
from langchain_dsr.library import Skill

if TYPE_CHECKING:
    from langchain_dsr.routing import Ranking

SUITED = 0.5  # the relevance at which a skill may be loaded
SURE = 0.7  # the relevance at which a request is clearly about a skill
SMALL_LIBRARY = 300  # skills; in a larger one, some skill suits almost any remark


@dataclass(frozen=True)
class Turn:
    """A request, or a call of `load_skill`.

    Attributes:
        named: Skills called for by name.
        suited: The candidates that suit the request, if any does.
    """

    named: list[Slot] = field(default_factory=list)
    suited: Ranking | None = None
    request: Request = Request("", follows_up=True)  # noqa: RUF009

    @cached_property
    def is_clear(self) -> bool:
        """Whether it surely needs what it matched.

        In talk of Docker, "the image is too big" suits a skill for pictures. So a short request
        must match better, the more skills there are to match by chance.
        """
        if self.named or self.suited is None:
            return bool(self.named)
        chances = max(1, self.suited.searched / SMALL_LIBRARY) if self.request.is_short else 1
        best = self.suited.relevance.max()
        return bool(best * (1 - SURE) >= (1 - best) * SURE * chances**0.5)

    @property
    def starts_topic(self) -> bool:
        """Whether the request stands alone and is clearly about something."""
        return self.is_clear and not self.request.follows_up

    def speaks_of(self, slot: Slot) -> bool:
        """Whether half of the request's words are in what the prompt shows of a skill."""
        words = _terms(self.request.query)
        shown = _terms(instructions(slot.skill)[: slot.part.chars])
        return bool(words) and 2 * len(words & shown) >= len(words)


def loading(skills: list[Skill], held: list[Slot]) -> Turn:
    """The model calls for skills. A manual one it may only ask to see more of."""
    reasons: dict[str, Reason] = {s.skill.id: s.reason for s in held if not s.skill.routed}
    allowed = [skill for skill in skills if skill.routed or skill.id in reasons]
    return Turn([Slot(skill, reasons.get(skill.id, "loaded")) for skill in allowed])


@lru_cache(maxsize=64)
def _terms(text: str) -> frozenset[str]:
    return frozenset(split_terms(text))
