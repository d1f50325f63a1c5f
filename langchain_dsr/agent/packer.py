"""Share one token budget out among skills."""

from collections.abc import Iterable

from langchain_dsr.agent.budget import Budget, Part, Slot
from langchain_dsr.agent.prompt import CLOSING, OPENING, SEPARATOR, format_skills


class Packer:
    """Fills a budget and never passes it. What comes first is served first."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.slots: dict[str, Slot] = {}
        self.room = max(0, budget.max_tokens - budget.count(SEPARATOR + OPENING + CLOSING))

    def add(self, slots: Iterable[Slot]) -> None:
        """Give each all that it needs. One that is too long leaves room for those that fit."""
        for slot in slots:
            if slot.skill.id not in self.slots:
                needs = self.budget.whole(slot).tokens
                share = self.room // 3 if slot.reason == "routed" else self.room * 2 // 3
                limit = needs if needs <= self.room else max(slot.part.tokens, share)
                self._enter(slot, self.budget.largest(slot, min(limit, self.room)))

    def try_out(self, slot: Slot) -> None:
        """Give a skill that may not be wanted no more than a third of the room."""
        if slot.skill.id not in self.slots:
            self._enter(slot, self.budget.largest(slot, self.room // 3))

    def restore(self, slots: Iterable[Slot]) -> None:
        """Give each what it had before. When room is short, first see that all stay listed."""
        before = [(slot, slot.part.tokens) for slot in slots if slot.skill.id not in self.slots]
        for slot, tokens in before:
            self.mention(slot, tokens)
        for slot, tokens in before:
            self.enlarge(slot, tokens)

    def mention(self, slot: Slot, limit: int) -> None:
        """List a skill, if `limit` and the room allow."""
        part = min(self.budget.whole(slot), self.budget.listed(slot), key=lambda part: part.tokens)
        is_useless = slot.spare and not self.budget.tools  # the model could never load it
        self._enter(slot, Part() if is_useless or part.tokens > min(limit, self.room) else part)

    def enlarge(self, slot: Slot, limit: int) -> None:
        """Show as much of a skill as `limit` and the room allow."""
        if not slot.spare and slot.part.shown != "whole" and limit > slot.part.tokens:
            self.room += slot.part.tokens
            self._enter(slot, self.budget.largest(slot, min(limit, self.room)))

    def finish(self, earlier: Iterable[Slot]) -> list[Slot]:
        """Share out what is left. Earlier skills keep their order, so a prompt keeps its start."""
        for slot in self.slots.values():
            self.enlarge(slot, self.budget.max_tokens)
        ids = dict.fromkeys([*(slot.skill.id for slot in earlier), *self.slots])
        ordered = [self.slots[id_] for id_ in ids if id_ in self.slots]
        for slot in reversed(self.slots.values()):  # a tokenizer may count more than the parts
            text = SEPARATOR + format_skills(self.budget.visible(ordered))
            if self.budget.count(text) <= self.budget.max_tokens:
                break
            slot.part = Part()
        return ordered

    def _enter(self, slot: Slot, part: Part) -> None:
        slot.part = part
        self.slots[slot.skill.id] = slot
        self.room -= part.tokens
