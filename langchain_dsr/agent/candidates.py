"""The skills that suit a request, and which of them would only repeat another."""

from collections.abc import Iterable

import numpy as np

from langchain_dsr.agent.budget import Slot
from langchain_dsr.routing.ranking import ALIKE, Ranking

FAR_BEHIND = 0.01  # of the best candidate's quality
# Skills for different needs may be alike, as may those of a long task. Only these give way there.
MUCH_ALIKE = 0.75


class Candidates:
    """A ranking as slots, best first, with one id for each text: the one present, or the best."""

    def __init__(self, suited: Ranking, present: Iterable[Slot]) -> None:
        owners = {slot.hash: slot.skill.id for slot in present}
        is_owner = [owners.setdefault(s.content_hash, s.id) == s.id for s in suited.skills]
        self.ranking = ranking = suited.take(is_owner)
        self.slots = [
            # Python floats: numpy's break checkpoints.
            Slot(skill, "routed", {"quality": round(float(q), 4), "relevance": round(float(r), 4)})
            for skill, q, r in zip(ranking.skills, ranking.quality, ranking.relevance, strict=True)
        ]
        is_long, vectors, needs = ranking.request.is_long, ranking.vectors, ranking.needs
        leads = np.isin(np.arange(len(needs)), np.unique(needs, return_index=True)[1])
        # As in "merge these PDFs, then sign them": the best for one need repeats none for another.
        apart = (leads[:, None] & (needs[:, None] != needs)) | is_long
        self._alike = vectors @ vectors.T >= np.where(apart, MUCH_ALIKE, ALIKE)
        self._floor = 0 if is_long else FAR_BEHIND * ranking.quality.max(initial=0)
        self._rows = {skill.id: row for row, skill in enumerate(ranking.skills)}

    def get(self, slot: Slot) -> Slot | None:
        """The candidate for the same skill, with this request's scores."""
        row = self._rows.get(slot.skill.id)
        return None if row is None else self.slots[row]

    def is_far_behind(self, slot: Slot) -> bool:
        """Whether a candidate is too unlikely to be worth its text."""
        return bool(self.ranking.quality[self._rows[slot.skill.id]] < self._floor)

    def repeats(self, slot: Slot, others: Iterable[Slot]) -> bool:
        """Whether one of the others does a candidate's job."""
        rivals = [self._rows[s.skill.id] for s in others if not s.spare and self.get(s)]
        return bool(self._alike[self._rows[slot.skill.id], rivals].any())
