import json

import pytest
from typer.testing import CliRunner

from langchain_dsr.cli.traces import app
from langchain_dsr.errors import DSRError


@pytest.fixture
def dsr(tmp_path, write_run):
    write_run("run-1", skills=["csv", "chart"], reward=1)
    write_run("run-2", skills=["csv"], reward=0.2)
    write_run("run-3", task="\x1b]0;title\x07[red]Hello", skills=["\x1b[2Jcsv"])
    write_run("run-4", skills=[], reward=0)

    def run(command, *arguments):
        result = CliRunner().invoke(
            app, [command, str(tmp_path), *arguments], catch_exceptions=False
        )
        assert result.exit_code == 0
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_list(dsr):
    runs = dsr("list", "--json")
    assert [run["reward"] for run in runs] == [1, 0.2, None, 0]
    assert runs[0]["skills"] == ["csv", "chart"]
    assert "Tidy the données\n  calls: 1  skills: csv, chart" in dsr("list")


def test_show(dsr):
    assert "skill: chart (routed, whole)\n  assistant: Done." in dsr("show", "run-1")
    assert dsr("show", "n-2", "--json")["calls"][0]["skills"][0]["text"] == "Do csv."
    with pytest.raises(DSRError, match="No run matches"):
        dsr("show", "run-5")


def test_a_reward_may_be_negative(dsr):
    dsr("reward", "run-3", "-1")
    assert dsr("show", "run-3", "--json")["reward"] == -1


def test_stats(dsr):
    csv, unrewarded, chart = dsr("stats", "--json")
    assert (csv["runs"], csv["success"], csv["mean_reward"]) == (2, 0.5, 0.6)
    assert (chart["success"], chart["success_of_other_runs"]) == (1, 0)
    assert unrewarded["success"] is None
    assert dsr("stats").splitlines()[1].split() == ["csv", "2", "2", "0.50", "0.60", "0.00", "1"]


@pytest.mark.parametrize("command", [["list"], ["show", "run-3"], ["stats"]])
def test_no_control_character_reaches_the_terminal(dsr, command):
    output = dsr(*command)
    assert "[2Jcsv" in output
    assert not {"\x1b", "\x07"} & set(output)
