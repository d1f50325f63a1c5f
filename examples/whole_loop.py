"""Run an agent, export its traces, train a small model, and stop loading the skills.

It needs the `train` extra, and a few minutes on a CPU.
"""

from pathlib import Path

from help_desk import WORDINGS, HostedModel, desk_agent, requests, skill_library

from langchain_dsr.traces import Trace, read_traces
from langchain_dsr.training import (
    Skill0Config,
    Skill0Trainer,
    export_traces,
    load_chat_model,
    traces_problem,
)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = Skill0Config(warm_start_epochs=6, updates=6, max_new_tokens=48, learning_rate=1e-3)
NEW_WORDINGS = ["Could you sort out my {}?", "Good morning. It concerns a {}."]


def main(folder: Path, model: str = MODEL, config: Skill0Config = CONFIG) -> list[Trace]:
    """Return the trained agent's runs on requests that it has never seen."""
    library = skill_library(folder)
    agent = desk_agent(HostedModel(), library, folder / "traces")
    for request in requests(WORDINGS):
        agent.invoke(request)

    export_traces(folder / "traces", folder / "dataset")
    Skill0Trainer(model, traces_problem(folder / "dataset"), folder / "run", config).train()

    trained = load_chat_model(folder / "run")
    agent = desk_agent(trained, library, folder / "afterwards", internalized=folder / "run")
    for request in requests(NEW_WORDINGS):
        agent.invoke(request)
    return read_traces(folder / "afterwards")


if __name__ == "__main__":
    for run in main(Path("whole-loop")):
        print(f"{run.task:40} skills loaded: {len(run.skills)}  success: {run.success}")
