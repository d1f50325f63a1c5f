import json
from itertools import count

import pytest
import torch
from langchain_core.messages import HumanMessage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_toys import Coin, Letters, toy_problem

from langchain_dsr.agent import SkillManifest
from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill
from langchain_dsr.training import Conversation, Demonstration, Skill0Config, Step, Task, learner

DEMONSTRATIONS = [Demonstration(Conversation([HumanMessage("Do it")]), "logged")] * 3


class AlwaysWins(Coin):
    def step(self, action):
        return Step(reward=1.0, done=True, success=True)


class NeverWins(Coin):
    def step(self, action):
        return Step(done=True)


@pytest.fixture
def lessons(monkeypatch):
    """For each step, the (prompt, reply, advantage) of all that the learner was given."""
    steps, learn = [], learner.Learner.learn

    def spy(self, given):
        text = self._policy.prompter.text
        steps.append([(text(c.prompt.tokens), text(c.tokens), advantage) for c, advantage in given])
        return learn(self, given)

    monkeypatch.setattr(learner.Learner, "learn", spy)
    return steps


def test_a_run_writes_its_report_metrics_plot_and_manifest(run):
    done = run()
    report = json.loads((done.out / "report.json").read_text())
    before, after = report["before"], report["after"]
    assert before["prompt_tokens_per_step"] > after["prompt_tokens_per_step"] > 0
    assert before.keys() >= {"success_with_skills", "success_without_skills"}
    assert report["rollouts"] == 4 * 3 * 4
    assert [row["step"] for row in done.rows if "helpfulness" in row] == [0, 2, 4]
    assert done.rows[-1]["active_skills"] == []
    board = EventAccumulator(str(done.out / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("loss")] == [1, 2, 3, 4]
    assert (done.out / "success.png").read_bytes().startswith(b"\x89PNG")
    assert SkillManifest.load(done.out) == SkillManifest.load(done.checkpoint)
    assert "Go." not in (done.checkpoint / "training-state.json").read_text()
    kinds = {file.suffix for file in done.checkpoint.iterdir()}
    assert kinds <= {".json", ".safetensors", ".md"}


@pytest.mark.parametrize("rank", [0, 4])
def test_grpo_alone_learns_a_reward(run, rank):
    settings = {"updates": 25, "validate_every": 25, "group_size": 16, "max_new_tokens": 1}
    rows = run(toy_problem(Letters), method="grpo", lora_rank=rank, **settings).rows
    assert rows[1]["reward"] < 0.4
    assert rows[-1]["reward"] > 0.8


def test_successes_are_sampled_with_skills_and_imitated_without(run, lessons):
    skills = [Skill(id="toy/general", name="general", body="General tip."), *toy_problem().skills]
    run(toy_problem(AlwaysWins, skills=skills))
    sampled = [lesson for lesson in lessons[0] if lesson[2] is not None]
    imitated = [lesson for lesson in lessons[0] if lesson[2] is None]
    assert all("General tip." in prompt for prompt, _, _ in sampled)
    assert not any("<skill" in prompt for prompt, _, _ in imitated)
    assert {reply for _, reply, _ in imitated} == {reply.strip() for _, reply, _ in sampled}
    assert not any("<skill" in prompt for prompt, _, _ in lessons[-1])


def test_earlier_successes_go_on_teaching_when_none_are_new(run, lessons):
    def environment():
        return NeverWins() if lessons else AlwaysWins()

    run(toy_problem(environment))
    first, last = ({x[:2] for x in step if x[2] is None} for step in (lessons[0], lessons[-1]))
    assert last and last <= first


def test_the_published_method_imitates_nothing(run, lessons):
    run(toy_problem(demonstrations=DEMONSTRATIONS), method="skill0")
    assert len(lessons) == 4
    assert all(advantage is not None for step in lessons for _, _, advantage in step)


def test_demonstrations_come_first_and_never_get_an_advantage(run, lessons, caplog):
    run(toy_problem(demonstrations=DEMONSTRATIONS), warm_start_epochs=2)
    assert [[x[1:] for x in step] for step in lessons[:2]] == [[("logged", None)] * 3] * 2
    assert not any(reply == "logged" for step in lessons[2:] for _, reply, _ in step)
    assert "A demonstration has 7 tokens" in caplog.text


@pytest.mark.parametrize(
    ("environment", "method", "advice"),
    [(AlwaysWins, "skill0", "method='distill'"), (NeverWins, "distill", "None succeeded")],
)
def test_groups_without_signal_are_warned_of_once(run, caplog, environment, method, advice):
    done = run(toy_problem(environment), method=method)
    assert caplog.text.count("carries no signal") == 1
    assert advice in caplog.text
    assert not any(w.any() for name, w in done.weights.items() if "lora_B" in name)


def test_an_episode_that_never_ends_fails_at_max_steps(run):
    class Endless(Coin):
        def step(self, action):
            return Step("More.", success=True)

    row = run(toy_problem(Endless), max_steps=2, updates=1).rows[1]
    assert (row["steps_per_episode"], row["success"]) == (2, 0)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: Step(reward=float("nan")), lambda: "x"])
def test_a_failing_episode_is_left_out_and_closed(run, caplog, fault):
    calls, opened = count(), set()

    class Flaky(Coin):
        def reset(self, task):
            opened.add(self)
            return super().reset(task)

        def step(self, action):
            return fault() if next(calls) % 7 == 0 else super().step(action)

        def close(self):
            opened.remove(self)

    done = run(toy_problem(Flaky))
    assert sum(row.get("failed_episodes", 0) for row in done.rows) > 0
    assert all(weight.isfinite().all() for weight in done.weights.values())
    assert "episodes failed" in caplog.text
    assert not opened


def test_a_loss_that_is_not_finite_never_reaches_the_weights(run, read_run, monkeypatch, tmp_path):
    real, broken = learner.grpo_loss, {3}
    updates = count(1)
    monkeypatch.setattr(
        learner,
        "grpo_loss",
        lambda *args, **kwargs: (
            real(*args, **kwargs) * (torch.nan if next(updates) in broken else 1)
        ),
    )
    done = run(batch_tokens=9999)
    assert [row["step"] for row in done.rows if row.get("skipped")] == [3]
    assert all(weight.isfinite().all() for weight in done.weights.values())

    broken, updates = set(range(3, 9)), count(1)
    with pytest.raises(DSRError, match="not finite 3 times"):
        run(name="stuck", batch_tokens=9999, updates=8)
    assert all(w.isfinite().all() for w in read_run(tmp_path / "stuck").weights.values())


def test_bad_problems_are_refused_with_the_cause():
    with pytest.raises(DSRError, match="validation subset of the skill 'toy/b' is empty"):
        toy_problem(validation=[Task(instruction="Try", skills=("toy/a",))])
    with pytest.raises(DSRError, match="no validation tasks"):
        toy_problem(validation=[])
    with pytest.raises(DSRError, match="environment of its own"):
        toy_problem(Coin())


def test_a_long_prompt_is_refused_before_any_step(run, lessons):
    train = [*toy_problem().train, Task(instruction="Very long. " * 300)]
    with pytest.raises(DSRError, match=r"'Very long\..*past the model's length of 2,048"):
        run(toy_problem(train=train))
    assert not lessons


def test_a_text_model_cannot_render(run):
    with pytest.raises(DSRError, match="not a vision-language model"):
        run(rendering={})


def test_wrong_settings_are_named():
    with pytest.raises(DSRError, match="Did you mean 'group_size'"):
        Skill0Config(groupsize=4)
    with pytest.raises(DSRError, match="temperature=0"):
        Skill0Config(temperature=0)
    with pytest.raises(
        DSRError, match=r"^There is no training setting 'with'. Did you mean 'width'"
    ):
        Skill0Config(rendering={"with": 400})
