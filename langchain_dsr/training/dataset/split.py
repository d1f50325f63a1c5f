"""Choose the runs to learn from, and hold some tasks of each skill back."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import sha256

from langchain_dsr.errors import DSRError
from langchain_dsr.traces import SkillUse, Trace
from langchain_dsr.training.dataset.records import Dataset, Decision, RecordedSkill, Run
from langchain_dsr.training.folding import folded

_ANY_TASK = ""  # stands in for a skill in the tasks that had none


def build_dataset(traces: Sequence[Trace], validation: float = 0.2, seed: int = 0) -> Dataset:
    """Split successful runs, given oldest first. `validation` is a share of each group."""
    if not 0 < validation < 1:
        raise DSRError(f"The validation share must lie between 0 and 1, not {validation}.")
    if not traces:
        raise DSRError("No run has been recorded there. Pass the folder given to TraceRecorder.")
    if all(trace.reward is None for trace in traces):
        raise DSRError(
            f"None of the {len(traces)} runs has a reward, so nothing says which to learn from. "
            "Give TraceRecorder a reward function, or call add_reward(folder, run_id, reward)."
        )
    current = _newest_versions(traces)
    reasons = [_unusable(trace, current) for trace in traces]
    left_out = Counter(filter(None, reasons))
    runs = [_run(trace, current) for trace, why in zip(traces, reasons, strict=True) if not why]
    if not runs:
        counts = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        raise DSRError(f"No run can be learnt from: {counts}. Record some that succeed.")

    held = _held_back(runs, validation, seed)
    train = [run for run in runs if _key(run) not in held]
    held_runs = [run for run in runs if _key(run) in held]
    trained, validated = (
        {id_ for run in side for id_ in run.skills} for side in (train, held_runs)
    )
    kept, rare = trained & validated, trained ^ validated
    if not held_runs or (rare and not kept):
        raise DSRError(
            "The validation subset would be empty: no skill has successes on two different "
            "tasks. Record more kinds of request for each skill."
        )
    for run in runs:
        run.skills = tuple(id_ for id_ in run.skills if id_ in kept)
    skills = [current[id_] for id_ in sorted(kept)]
    return Dataset(
        skills=[RecordedSkill(id=s.id, name=s.name, body=s.text, hash=s.hash) for s in skills],
        rare_skills=sorted(rare),
        left_out=left_out,
        train=train,
        validation=held_runs,
    )


def _newest_versions(traces: Sequence[Trace]) -> dict[str, SkillUse]:
    """The last version seen of each skill, at its fullest."""
    newest: dict[str, SkillUse] = {}
    for skill in (skill for trace in traces for skill in trace.skills):
        known = newest.get(skill.id)
        if known is None or known.hash != skill.hash or len(skill.text) > len(known.text):
            newest[skill.id] = skill
    return newest


def _unusable(trace: Trace, current: Mapping[str, SkillUse]) -> str | None:
    if trace.reward is None:
        return "without a reward"
    if not trace.success or trace.outcome != "completed":
        return "unsuccessful"
    if any(skill.hash != current[skill.id].hash for skill in trace.skills):
        return "with a skill that was edited later"
    return None if any(call.action for call in trace.calls) else "without a reply"


def _run(trace: Trace, current: Mapping[str, SkillUse]) -> Run:
    acted = [(call, call.action) for call in trace.calls if call.action]
    used_tools = any(reply.tool_calls for _, reply in acted)
    decisions = [
        Decision(
            prompt=call.prompt([]),
            tools=call.task_tools,
            reply=reply,
            is_report=used_tools and not reply.tool_calls,
        )
        for call, reply in acted
    ]
    return Run(
        run_id=trace.run_id,
        task=trace.task,
        skills=tuple(skill.id for skill in trace.skills),
        excerpts={s.id: len(s.text) for s in trace.skills if len(s.text) < len(current[s.id].text)},
        decisions=decisions,
    )


def _key(run: Run) -> str:
    """Requests that differ only in case, spacing or punctuation are one task."""
    return " ".join(re.findall(r"\w+", folded(run.task)))


def _held_back(runs: Sequence[Run], share: float, seed: int) -> set[str]:
    """Take tasks in a seeded order while a skill lacks its share, but never a skill's last."""
    skills_of: dict[str, set[str]] = {}
    for run in runs:
        skills_of.setdefault(_key(run), set()).update(run.skills or [_ANY_TASK])
    total = Counter(id_ for skills in skills_of.values() for id_ in skills)
    taken: Counter[str] = Counter()
    held = set()
    for key in sorted(skills_of, key=lambda key: sha256(f"{seed}/{key}".encode()).digest()):
        shared = [id_ for id_ in skills_of[key] if total[id_] > 1]
        wanted = any(taken[id_] < max(1, round(share * total[id_])) for id_ in shared)
        if wanted and all(taken[id_] + 1 < total[id_] for id_ in shared):
            held.add(key)
            taken.update(shared)
    return held
