"""How one request changes the working set: what comes in, what stays and what goes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from langchain_dsr.agent.budget import Budget, Slot
from langchain_dsr.agent.packer import Packer
from langchain_dsr.agent.prompt import Reason
from langchain_dsr.library import Skill

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever
    from langchain_dsr.routing import Ranking

SUITED = 0.5  # the relevance at which a skill may be loaded
SURE = 0.7  # the relevance at which a request surely starts a topic
STILL_GOOD = 0.5  # the quality at which a skill that is loaded and suited keeps its place
STALE_AFTER = 3  # requests that did not call for a skill


@dataclass(frozen=True)
class Turn:
    """What a request, or a call of `load_skill`, asks for.

    Attributes:
        named: Skills called for by name.
        suited: The candidates that suit the request, if any does.
        follows_up: The request leans on the conversation.
    """

    named: list[Slot] = field(default_factory=list)
    suited: Ranking | None = None
    follows_up: bool = True

    @property
    def starts_topic(self) -> bool:
        """Whether the request stands alone and is clearly about something."""
        is_clear = self.named or (self.suited is not None and self.suited.relevance.max() >= SURE)
        return bool(is_clear) and not self.follows_up


def loading(skills: list[Skill], held: list[Slot]) -> Turn:
    """The model calls for skills. A manual one it may only ask to see more of."""
    reasons: dict[str, Reason] = {s.skill.id: s.reason for s in held if not s.skill.routed}
    allowed = [skill for skill in skills if skill.routed or skill.id in reasons]
    return Turn([Slot(skill, reasons.get(skill.id, "loaded")) for skill in allowed])


def advance(
    held: list[Slot], pins: list[Slot], turn: Turn, budget: Budget, retriever: DSRRetriever
) -> list[Slot]:
    """Return the working set after a turn, in prompt order."""
    had = {slot.skill.id: slot.part for slot in held}
    suited = turn.suited and _without_copies(turn.suited, [*held, *pins, *turn.named])
    candidates = _candidates(suited)
    # A pin that is also called by name is shown even when it is internalized.
    first = {slot.skill.id: slot for slot in [*pins, *turn.named]}.values()
    packer = Packer(budget)
    packer.add(replace(slot, part=had.get(slot.skill.id, slot.part)) for slot in first)

    survivors = _survivors(held, turn, candidates)
    if candidates and not turn.named:
        best = next((s for s in survivors if s.skill.id == candidates[0].skill.id), candidates[0])
        packer.add([best])
    packer.restore(_at_most(retriever.k, survivors, packer))
    if suited is not None:
        _add_complements(packer, suited, candidates, retriever)
    return packer.finish(held)


def _without_copies(suited: Ranking, present: list[Slot]) -> Ranking:
    """One id for each text: the one that is loaded, or else the best."""
    owners = {slot.skill.content_hash: slot.skill.id for slot in present}
    return suited.take([owners.setdefault(s.content_hash, s.id) == s.id for s in suited.skills])


def _candidates(suited: Ranking | None) -> list[Slot]:
    if suited is None:
        return []
    return [
        # Python floats: numpy's break checkpoints.
        Slot(skill, "routed", {"quality": round(float(q), 4), "relevance": round(float(r), 4)})
        for skill, q, r in zip(suited.skills, suited.quality, suited.relevance, strict=True)
    ]


def _survivors(held: list[Slot], turn: Turn, candidates: list[Slot]) -> list[Slot]:
    """The skills that are not stale, most wanted first."""
    wanted = {c.skill.id: c.scores for c in candidates if c.scores["quality"] >= STILL_GOOD}
    ages = bool(candidates) or not turn.follows_up
    kept = []
    for slot in held:
        if slot.reason == "pinned":  # pins come afresh with each request
            continue
        if slot.skill.id in wanted:
            kept.append(replace(slot, idle=0, scores=wanted[slot.skill.id]))
        # The router may never rank what was called for by name, so only time evicts that.
        elif not (turn.starts_topic and slot.reason == "routed"):
            kept.append(replace(slot, idle=slot.idle + ages))
    return sorted(
        (slot for slot in kept if slot.idle < STALE_AFTER),
        key=lambda slot: (slot.reason == "routed", slot.idle, -slot.scores.get("quality", 0)),
    )


def _at_most(k: int, survivors: list[Slot], packer: Packer) -> list[Slot]:
    """Keep the routed skills to `k`. Those called for by name do not count."""
    waiting = [slot for slot in survivors if slot.skill.id not in packer.slots]
    routed = [slot for slot in waiting if slot.reason == "routed"]
    return [slot for slot in waiting if slot.reason != "routed"] + routed[: _places(k, packer)]


def _places(k: int, packer: Packer) -> int:
    return max(0, k - sum(slot.reason == "routed" for slot in packer.slots.values()))


def _add_complements(
    packer: Packer, suited: Ranking, candidates: list[Slot], retriever: DSRRetriever
) -> None:
    """Of the best set, load whole those that give most for their size, and list the others."""
    if not (places := _places(retriever.k, packer)):
        return
    given = [slot.skill for slot in packer.slots.values()]
    picked = retriever.select(suited, places, given=given)
    slots = [candidates[index] for index in picked]
    costs = [packer.budget.whole(slot).tokens for slot in slots]
    fitting = retriever.select(
        suited.take(picked), places, given=given, costs=costs, budget=packer.room
    )
    packer.add(slots[index] for index in fitting)
    for slot in slots:
        if slot.skill.id not in packer.slots:
            packer.mention(slot, packer.room)
