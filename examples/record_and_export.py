"""Record an agent's runs with their rewards, and export them for training."""

from pathlib import Path

from help_desk import WORDINGS, HostedModel, desk_agent, requests, skill_library

from langchain_dsr.training import export_traces

folder = Path("help-desk")
agent = desk_agent(HostedModel(), skill_library(folder), folder / "traces")
for request in requests(WORDINGS):
    agent.invoke(request)

# The same as: dsr traces export help-desk/traces --out help-desk/dataset
dataset = export_traces(folder / "traces", folder / "dataset")
for skill, sides in dataset.groups.items():
    print(f"{skill}: {len(sides['train'])} runs to train on, {len(sides['validation'])} held back")
print(f"Next: dsr train --traces {folder / 'dataset'} --out {folder / 'run'}")
