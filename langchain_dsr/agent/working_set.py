"""How a turn changes the working set: what comes in, what stays and what goes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from langchain_dsr.agent.budget import Budget, Slot
from langchain_dsr.agent.candidates import Candidates
from langchain_dsr.agent.packer import Packer
from langchain_dsr.agent.turns import Turn

if TYPE_CHECKING:
    from langchain_dsr.retriever import DSRRetriever

STILL_GOOD = 0.25  # the quality at which a skill that is loaded and suited keeps its place
STALE_AFTER = 3  # requests that did not call for a skill


def advance(
    held: list[Slot], pins: list[Slot], turn: Turn, budget: Budget, retriever: DSRRetriever
) -> list[Slot]:
    """Return the working set after a turn, in prompt order."""
    had = {slot.skill.id: slot.part for slot in held}
    # A pin that is also called by name is shown even when it is internalized.
    first = {slot.skill.id: slot for slot in [*pins, *turn.named]}.values()
    packer = Packer(budget)
    packer.add(replace(slot, part=had.get(slot.skill.id, slot.part)) for slot in first)

    found = Candidates(turn.suited, [*held, *first]) if turn.suited else None
    survivors = _survivors(held, turn, found)
    # A doubtful match may be a misreading of the topic under way, and must not crowd that out.
    is_guess = not turn.is_clear and any(slot.part.shown for slot in survivors)
    if found and found.slots and not turn.named:
        best = found.slots[0]
        kept = next((slot for slot in survivors if slot.skill.id == best.skill.id), None)
        if is_guess and (kept is None or kept.spare):
            packer.try_out(best)
        else:
            packer.add([replace(kept or best, spare=False)])
    staying = _staying(survivors, None if is_guess else found, packer, retriever.k)
    packer.restore(slot for slot in staying if not slot.spare)
    new = _add_complements(packer, found, retriever, only_list=is_guess) if found else []
    # Spare skills get the places that are left, the earlier ones first so that the prompt stays.
    for slot in [*staying, *new]:
        if slot.skill.id not in packer.slots and _places(retriever.k, packer):
            packer.mention(slot, packer.room)
    return packer.finish(held)


def _survivors(held: list[Slot], turn: Turn, found: Candidates | None) -> list[Slot]:
    """The skills that are not stale, most wanted first."""
    ages = turn.suited is not None or not turn.request.follows_up
    kept = []
    for slot in held:
        if slot.reason == "pinned":  # pins come afresh with each request
            continue
        again = found and found.get(slot)
        if again and again.scores["quality"] >= STILL_GOOD:
            kept.append(replace(slot, idle=0, scores=again.scores))
        elif turn.starts_topic and slot.reason == "routed":
            continue
        # The router may never rank what was called for by name, nor read a remark in context.
        elif ages and (slot.reason != "routed" or not turn.is_clear) and turn.speaks_of(slot):
            kept.append(replace(slot, idle=0))
        elif not turn.starts_topic or slot.reason == "asked":
            kept.append(replace(slot, idle=slot.idle + ages))
    return sorted(
        (slot for slot in kept if slot.idle < STALE_AFTER),
        key=lambda s: (s.reason == "routed", s.spare, s.idle, -s.scores.get("quality", 0)),
    )


def _staying(survivors: list[Slot], found: Candidates | None, packer: Packer, k: int) -> list[Slot]:
    """Keep the routed skills to `k`. Those called for by name do not count."""
    waiting = [slot for slot in survivors if slot.skill.id not in packer.slots]
    staying = [slot for slot in waiting if slot.reason != "routed"]
    for slot in [slot for slot in waiting if slot.reason == "routed"][: _places(k, packer)]:
        if found and found.get(slot):
            # One that is loaded may serve an earlier request, so a low rank does not count.
            is_behind = slot.spare and found.is_far_behind(slot)
            slot.spare = is_behind or found.repeats(slot, [*packer.slots.values(), *staying])
        staying.append(slot)
    return staying


def _places(k: int, packer: Packer) -> int:
    return max(0, k - sum(slot.reason == "routed" for slot in packer.slots.values()))


def _add_complements(
    packer: Packer, found: Candidates, retriever: DSRRetriever, only_list: bool
) -> list[Slot]:
    """Of the best set, load whole those that give most for their size. Return the spare ones."""
    if not (places := _places(retriever.k, packer)):
        return []
    present = list(packer.slots.values())
    given = [slot.skill for slot in present]
    picked = retriever.select(found.ranking, places, given=given)
    slots = [found.slots[row] for row in picked]
    for slot in slots:
        slot.spare = only_list or found.is_far_behind(slot) or found.repeats(slot, present)
        present.append(slot)
    needed = [row for row in picked if not found.slots[row].spare]
    costs = [packer.budget.whole(found.slots[row]).tokens for row in needed]
    fitting = retriever.select(
        found.ranking.take(needed), places, given=given, costs=costs, budget=packer.room
    )
    packer.add(found.slots[needed[index]] for index in fitting)
    for slot in slots:
        if not slot.spare and slot.skill.id not in packer.slots:
            packer.mention(slot, packer.room)
    return [slot for slot in slots if slot.spare]
