"""Use and success for each skill."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from langchain_dsr.traces.schema import Trace


@dataclass
class Tally:
    """Runs, and how those with a reward went."""

    runs: int = 0
    rewarded: int = 0
    successes: int = 0
    total_reward: float = 0.0

    def add(self, trace: Trace) -> None:
        """Count a run."""
        self.runs += 1
        self.rewarded += trace.reward is not None
        self.successes += bool(trace.success)
        self.total_reward += trace.reward or 0.0


@dataclass(frozen=True)
class SkillStats:
    """How runs went with a skill. Other runs had other tasks, so a gap is a hint and no proof.

    Attributes:
        runs: Those in which the model saw its instructions, whole or in part.
        rewarded: Those of them with a reward. The rates are over these, and None without any.
        versions: How many different texts of it were seen.
    """

    id: str
    runs: int
    rewarded: int
    success: float | None
    mean_reward: float | None
    success_of_other_runs: float | None
    versions: int


def skill_stats(traces: Iterable[Trace]) -> list[SkillStats]:
    """One row a skill, the most used first."""
    everything = Tally()
    tallies: dict[str, Tally] = defaultdict(Tally)
    hashes: dict[str, set[str]] = defaultdict(set)
    for trace in traces:
        everything.add(trace)
        skills = trace.skills
        for skill in skills:
            hashes[skill.id].add(skill.hash)
        for id_ in {skill.id for skill in skills}:
            tallies[id_].add(trace)
    rows = (
        SkillStats(
            id=id_,
            runs=own.runs,
            rewarded=own.rewarded,
            success=_rate(own.successes, own.rewarded),
            mean_reward=_rate(own.total_reward, own.rewarded),
            success_of_other_runs=_rate(
                everything.successes - own.successes, everything.rewarded - own.rewarded
            ),
            versions=len(hashes[id_]),
        )
        for id_, own in tallies.items()
    )
    return sorted(rows, key=lambda row: (-row.runs, row.id))


def _rate(total: float, count: int) -> float | None:
    return total / count if count else None
