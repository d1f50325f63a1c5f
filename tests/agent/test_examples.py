import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path_factory, capsys):
    def run(name):
        folder = tmp_path_factory.getbasetemp() / "agent-examples"  # one index for all three
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr("sys.argv", [name])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_create_agent(run):
    greeting, cleaning, going_on, docker, deploying = run("create_agent.py").splitlines()[1::2]
    assert greeting == "I have no skills."
    assert "plot-charts" in cleaning
    assert going_on == cleaning
    assert "docker-images" in docker
    assert "plot-charts" not in docker
    assert "deploy-production" in deploying


def test_state_graph(run):
    assert "I have sql-query-tuning" in run("state_graph.py")


def test_deep_agent(run):
    agent, subagent = run("deep_agent.py").split("The tool said:")
    assert "release-notes" in agent
    assert "git-bisect" in subagent
    assert "git-bisect" not in agent
