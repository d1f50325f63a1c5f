"""See that each step of a sentence has a skill near the top."""

import numpy as np

from langchain_dsr.routing.ranking import ALIKE, Ranking


def lift_unmet_steps(ranking: Ranking) -> Ranking:
    """Halve the gap to the best, for the first skill of a new kind that each further step has.

    In "clean the CSV and plot it", the first step colours the second, whose skill would otherwise
    trail every other way to clean a CSV.
    """
    vectors, needs = ranking.vectors, ranking.needs
    novel = np.flatnonzero(~(np.triu(vectors @ vectors.T, 1) >= ALIKE).any(axis=0))
    firsts = novel[np.unique(needs[novel], return_index=True)[1]]
    quality = ranking.quality.copy()
    quality[firsts] **= 0.5
    return ranking.rescored(quality)
