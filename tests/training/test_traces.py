"""From recorded runs to a dataset and a problem, in Python and on the command line."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest
import typer
from datasets import load_dataset as load_jsonl
from hypothesis import given, settings, strategies as st
from training_toys import toy_config
from trl import SFTConfig, SFTTrainer
from typer.testing import CliRunner

from langchain_dsr.cli.export import export
from langchain_dsr.cli.train import train
from langchain_dsr.errors import DSRError
from langchain_dsr.traces import Message, ModelCall, SkillUse, ToolCall
from langchain_dsr.traces.reader import assemble
from langchain_dsr.traces.schema import Reward, RunEnd, RunStart
from langchain_dsr.training import export_traces, traces_problem
from langchain_dsr.training.conversation import write_reply
from langchain_dsr.training.dataset import Decision, load_dataset
from langchain_dsr.training.dataset.split import build_dataset
from langchain_dsr.training.environments.agreement import agreement


def says(text):
    return Message(role="assistant", content=text)


def calls(*pairs):
    return Message(
        role="assistant", tool_calls=[ToolCall(id="1", name=n, args=a) for n, a in pairs]
    )


def records(task, skills="a", reward=1.0, version=""):
    """A run that fetches a skill, calls a tool, and reports."""
    run = {"run_id": str(uuid4())}
    used = [SkillUse(id=s, name=s, hash=s + version, text=f"SECRET {s}") for s in skills]
    tools = [{"type": "function", "function": {"name": name}} for name in ("go", "load_skill")]
    yield RunStart(task=task, **run)
    prompt = [Message(role="user", content=task)]
    for step, (reply, result) in enumerate(
        [
            (calls(("load_skill", {})), "SECRET fetched"),
            (calls(("go", {skills or "x": 1})), "ok"),
            (says("All done."), ""),
        ]
    ):
        yield ModelCall(step=step, messages=prompt, skills=used, tools=tools, reply=reply, **run)
        prompt = [*prompt, reply, Message(role="tool", content=result, tool_call_id="1")]
    yield RunEnd(outcome="completed", **run)
    if reward is not None:
        yield Reward(reward=reward, **run)


def traces_of(*runs):
    return assemble(record for run in runs for record in run)


def save(folder, runs):
    folder.mkdir()
    lines = [record.model_dump_json() + "\n" for run in runs for record in run]
    (folder / "runs.jsonl").write_text("".join(lines), "utf-8")
    return folder


def turn(number, history=(), text="Do it well.", reply="Done."):
    """A run of one call, after these earlier messages."""
    run, task = {"run_id": str(uuid4())}, f"Request {number}"
    prompt = [Message(role="system", content="Be good."), *history]
    prompt.append(Message(role="user", content=task))
    skills = [SkillUse(id="a", name="a", hash="a", text=text)]
    return [
        RunStart(task=task, **run),
        ModelCall(messages=prompt, skills=skills, reply=says(reply), **run),
        RunEnd(outcome="completed", **run),
        Reward(reward=1, **run),
    ]


@pytest.fixture
def traces(tmp_path):
    runs = [records(f"Task {skill}{n} é", skill) for skill in "ab" for n in range(5)]
    runs += [records("Failed", reward=0), records("Unscored", reward=None), records("Rare", "c")]
    return save(tmp_path / "traces", runs)


@pytest.fixture
def dsr():
    app = typer.Typer()
    app.command()(train)
    app.command()(export)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_an_export_has_groups_and_a_split_and_says_what_it_left_out(traces, tmp_path):
    dataset = export_traces(traces, tmp_path / "data")
    groups = json.loads((tmp_path / "data" / "dataset.json").read_text())["groups"]
    assert {id_: [len(runs) for runs in sides.values()] for id_, sides in groups.items()} == {
        "a": [4, 1],
        "b": [4, 1],
    }
    assert dataset.left_out == {"unsuccessful": 1, "without a reward": 1}
    assert dataset.rare_skills == ["c"]
    assert [skill.content_hash for skill in dataset.skills] == ["a", "b"]
    assert load_dataset(tmp_path / "data") == dataset == load_dataset(traces)
    for file in (tmp_path / "data").iterdir():
        assert file.stat().st_mode & 0o077 == 0
        assert file.name == "dataset.json" or b"SECRET" not in file.read_bytes()


def test_an_export_saved_by_a_windows_editor_reads_the_same(traces, tmp_path):
    dataset = export_traces(traces, tmp_path / "data")
    for file in (tmp_path / "data").iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert load_dataset(tmp_path / "data") == dataset
    (tmp_path / "data" / "train.jsonl").write_text("{}")
    with pytest.raises(DSRError, match=r"train\.jsonl:1.*run_id: Field required"):
        load_dataset(tmp_path / "data")


def test_an_export_replaces_only_an_export(traces, tmp_path):
    assert export_traces(traces, tmp_path / "data") == export_traces(traces, tmp_path / "data")
    (tmp_path / "train.jsonl").write_text("mine")
    with pytest.raises(DSRError, match="not from an export"):
        export_traces(traces, tmp_path)
    with pytest.raises(DSRError, match="inside"):
        export_traces(traces, traces / "data")


def test_trl_trains_on_the_chat_file(traces, tiny, tmp_path):
    export_traces(traces, tmp_path / "data")
    file = str(tmp_path / "data" / "chat-train.jsonl")
    rows = load_jsonl("json", data_files=file, split="train", cache_dir=tmp_path / "cache")
    assert len(rows) == 9 * 2
    assert rows[0]["completion"][0]["tool_calls"][0]["function"]["arguments"] == {"a": 1}
    args = SFTConfig(str(tmp_path / "sft"), max_steps=1, use_cpu=True, bf16=False, report_to=[])
    assert SFTTrainer(tiny, args, train_dataset=rows).train().training_loss > 0


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.sets(st.sampled_from("abcd")))))
def test_no_task_is_on_both_sides_and_each_group_is(specs):
    runs = [records(f"TASK  {n}!" if loud else f"task {n}", "".join(s)) for n, loud, s in specs]
    anchors = [records("one", "z"), records("two", "z")]
    dataset = build_dataset(traces_of(*runs, *anchors))
    train, held = (
        {"".join(filter(str.isalnum, run.task.lower())) for run in side}
        for side in (dataset.train, dataset.validation)
    )
    assert not train & held
    assert all(sides["train"] and sides["validation"] for sides in dataset.groups.values())


def test_runs_that_followed_an_older_text_are_left_out():
    runs = [records("old"), records("new", version="2"), records("newer", version="2")]
    dataset = build_dataset(traces_of(*runs))
    assert [skill.content_hash for skill in dataset.skills] == ["a2"]
    assert dataset.left_out == {"with a skill that was edited later": 1}


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "No run has been recorded"),
        ([("one", "a", None)], "has a reward"),
        ([("one", "a", 0)], "1 unsuccessful"),
        ([("one", "a"), ("One.", "a")], "validation subset would be empty"),
        ([("caf\xe9", "a"), ("cafe\u0301", "a")], "validation subset would be empty"),
    ],
)
def test_traces_that_cannot_teach_are_refused(runs, cause):
    with pytest.raises(DSRError, match=cause):
        build_dataset(traces_of(*(records(*run) for run in runs)))


@pytest.mark.parametrize(
    ("reply", "recorded", "is_report", "success"),
    [
        (
            calls(("b", {}), ("a", {"y": 2, "x": 1})),
            calls(("a", {"x": 1, "y": 2}), ("b", {})),
            0,
            1,
        ),
        (calls(("a", {"x": 2})), calls(("a", {"x": 1})), 0, 0),
        (calls(("a", {}), ("a", {})), calls(("a", {})), 0, 0),
        (says("a"), calls(("a", {})), 0, 0),
        (says("step 1: Drain."), says("Step 1: drain"), 0, 1),
        (says("Caf\xe9"), says("cafe\u0301"), 0, 1),
        (says("The total comes to -5"), says("The total comes to 5"), 0, 0),
        (says("Your ticket is filed"), says("The ticket is now filed"), 1, 1),
        (says("Goodbye"), says("The ticket is now filed"), 1, 0),
    ],
)
def test_agreement_with_the_recorded_action(reply, recorded, is_report, success):
    decision = Decision(prompt=[says("")], reply=recorded, is_report=is_report)
    assert (agreement(reply, decision) == 1) == success


@pytest.mark.parametrize(
    ("written", "recorded", "score"), [(0, 40, 1), (4, 0, 1), (40, 30, 1), (40, 0, 0.5)]
)
def test_a_right_call_with_a_ramble_beside_it_is_no_success(written, recorded, score):
    reply, wanted = (
        calls(("a", {})).model_copy(update={"content": "word " * n}) for n in (written, recorded)
    )
    assert agreement(reply, Decision(prompt=[says("")], reply=wanted)) == score


def test_validation_takes_a_whole_run_to_be_right(traces):
    problem = traces_problem(traces)
    task = problem.validation[0]
    report, action = (write_reply(d.reply.to_langchain()) for d in task.data["decisions"][::-1])
    for last, success in ((action, True), (report, False)):
        environment = problem.environment()
        environment.reset(task)
        assert not environment.step(report).done
        assert environment.step(last).success == success


def test_a_run_is_shown_as_much_of_a_skill_as_its_agent_was(tmp_path):
    texts = {"Request 0": "# One\n\n# Two", "Request 1": "# One", "Request 2": "# One"}
    runs = [turn(n, text=text) for n, text in enumerate(texts.values())]
    export_traces(save(tmp_path / "traces", runs), tmp_path / "data")
    problem = traces_problem(tmp_path / "data")
    assert {t.instruction: problem.bank.of(t)[0].body for t in problem.tasks} == texts
    assert problem.bank.skills["a"].content_hash == "a"


def test_the_export_of_a_very_long_run_reads_back(tmp_path):
    start, call, *end = turn(0, [says("word " * 200_000)])
    traces = save(tmp_path / "traces", [[start, *[call] * 9, *end], turn(1)])
    assert export_traces(traces, tmp_path / "data") == load_dataset(tmp_path / "data")


def test_history_keeps_the_system_prompt_and_whole_turns():
    roles = ["system", *["user", "assistant", "tool", "assistant"] * 3][:-1]
    prompt = [Message(role=role, content=str(n)) for n, role in enumerate(roles)]
    decision = Decision(prompt=prompt, reply=says(""))
    for turns, first in ((0, 9), (1, 5), (2, 1), (99, 1)):
        assert decision.recent(turns).prompt == [prompt[0], *prompt[first:]]


def test_a_conversation_past_the_models_length_trains_with_less_history(dsr, tiny, tmp_path):
    earlier = [Message(role="user", content="Go on."), says("word " * 100)]
    traces = save(tmp_path / "traces", [turn(n, earlier * n) for n in range(6)])
    (tmp_path / "s.json").write_text(toy_config(updates=1, warm_start_epochs=0).model_dump_json())
    words = ["--traces", traces, "--out", tmp_path / "run", "--config", tmp_path / "s.json"]
    with pytest.raises(DSRError, match=r"nor can 1 more.*--history"):
        dsr("train", *words, "--model", tiny)
    assert "Try more tasks" in dsr("train", *words, "--model", tiny, "--history", 1).output


@pytest.mark.parametrize(
    ("count", "reply", "warning"),
    [
        (3, "Done.", "1 of 1 skills have fewer than 5"),
        (9, "word " * 60, "word for word"),
        (9, "Ok", ""),
    ],
)
def test_traces_that_will_hardly_teach_are_warned_of(tmp_path, caplog, count, reply, warning):
    traces_problem(save(tmp_path / "traces", [turn(n, reply=reply) for n in range(count)]))
    assert warning in caplog.text
    assert len(caplog.records) == bool(warning)


def test_export_and_train_on_the_command_line(dsr, traces, tiny, tmp_path):
    said = dsr("export", traces, "--out", tmp_path / "data").output
    assert "9 training runs, 2 validation runs and 2 skill groups" in said
    chosen = toy_config(warm_start_epochs=1).model_dump(exclude_defaults=True)
    text = "".join(f"{name.title()}: {value}\r\n" for name, value in chosen.items())
    (tmp_path / "settings.yaml").write_text(text, "utf-8-sig")
    for source in (traces, tmp_path / "data"):  # the same run, so the second only resumes it
        options = ["--model", tiny, "--config", tmp_path / "settings.yaml", "--updates", 2]
        said = dsr("train", "--traces", source, "--out", tmp_path / "run", *options).output
        assert "Internalized 0 of 2 skills" in said
    assert json.loads((tmp_path / "run" / "report.json").read_text())["rollouts"] == 2 * 3 * 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [([], "either --traces"), (["--demo", "--method", "ppo"], "method='ppo'")],
)
def test_the_command_refuses_what_it_cannot_do(dsr, tmp_path, words, cause):
    with pytest.raises(DSRError, match=cause):
        dsr("train", "--out", tmp_path / "run", *words)
    assert not (tmp_path / "run").exists()


def test_export_needs_no_extra_and_training_names_it(traces, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["accelerate", "matplotlib", "peft", "PIL", "tensorboard"]))
from langchain_dsr import training
training.export_traces({str(traces)!r}, {str(tmp_path / "data")!r})
assert "torch" not in sys.modules
training.Skill0Trainer
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (tmp_path / "data" / "dataset.json").exists()
    assert done.stderr.endswith('pip install ".[train]"\n')
