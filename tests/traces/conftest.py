import pytest

from langchain_dsr.traces import Message, ModelCall, SkillUse, log
from langchain_dsr.traces.schema import Reward, RunEnd, RunStart


@pytest.fixture
def write_run(tmp_path):
    """Write a run of one call into `tmp_path`, and return its file."""

    def write(run_id, task="Tidy the données", skills=("csv",), reward=None):
        call = ModelCall(
            run_id=run_id,
            messages=[Message(role="user", content=task)],
            skills=[SkillUse(id=id_, name=id_, hash="0f", text=f"Do {id_}.") for id_ in skills],
            reply=Message(role="assistant", content="Done."),
        )
        end = RunEnd(run_id=run_id, outcome="completed", output="Done.")
        scores = [] if reward is None else [Reward(run_id=run_id, reward=reward)]
        for record in [RunStart(run_id=run_id, task=task), call, end, *scores]:
            log.append(log.run_file(tmp_path, run_id), record)
        return log.run_file(tmp_path, run_id)

    return write
