import pytest

from langchain_dsr.errors import DSRError
from langchain_dsr.library import load_library
from langchain_dsr.training import Problem, Task

textworld = pytest.importorskip("textworld")

from langchain_dsr.training.environments.textworld import (  # noqa: E402
    KINDS,
    SKILLS,
    TextWorldEnvironment,
    textworld_task,
)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return textworld_task(tmp_path_factory.mktemp("games"), "cut", seed=1)


def test_each_kind_of_game_has_a_skill():
    skills, notices = load_library(SKILLS)
    assert {skill.id for skill in skills} == {f"textworld/{name}" for name in [*KINDS, "general"]}
    assert not notices


def test_the_walkthrough_wins(task):
    environment = TextWorldEnvironment()
    assert "examine cookbook" in environment.reset(task).observation
    walkthrough = textworld.Game.load(task.data["game"].replace(".z8", ".json")).walkthrough
    steps = [environment.step(f"> {command.title()}.\nBecause.") for command in walkthrough]
    environment.close()
    assert all(step.valid and ">" not in step.observation for step in steps[:-1])
    assert [step.reward for step in steps] == [0] * (len(steps) - 1) + [1]
    assert steps[-1].success


def test_the_interpreters_own_commands_do_not_reach_it(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = TextWorldEnvironment()
    environment.reset(task)
    assert not any(environment.step(command).valid for command in ("save", "script", "quit", ""))
    environment.close()
    assert not list(tmp_path.iterdir())


def test_a_missing_game_is_refused():
    with pytest.raises(DSRError, match="tw-make"):
        TextWorldEnvironment().reset(Task(instruction="Play.", data={"game": "nowhere.z8"}))


def test_a_policy_plays_it(task, run):
    problem = Problem(TextWorldEnvironment, load_library(SKILLS).skills, [task], [task])
    short = {"updates": 1, "tasks_per_update": 1, "group_size": 2, "max_steps": 1}
    row = run(problem, **short).rows[1]
    assert (row["failed_episodes"], row["steps_per_episode"]) == (0, 1)
