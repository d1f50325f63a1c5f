"""The recorder, attached to the middleware and to the node."""

import asyncio
import re
import stat
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from langchain_dsr.agent import DSRMiddleware, SkillLoaderNode, SkillState
from langchain_dsr.errors import DSRError
from langchain_dsr.traces import TraceRecorder, read_traces

CSV = "Clean this messy CSV file and remove the duplicate rows"
DOCKER = "Write a Dockerfile for the container image of my web service"
THREAD = {"configurable": {"thread_id": "1"}}


@tool
def count_rows(file: str, password: str = "") -> str:
    """Count a file's rows."""
    return interrupt("May I?") if file == "payroll" else "12 rows"


@pytest.fixture
def recorder(tmp_path):
    return TraceRecorder(tmp_path / "traces")


@pytest.fixture
def talk(chat, recorder):
    talk = chat(tools=[count_rows])
    talk.agent = talk.agent.with_config(callbacks=[recorder])
    return talk


def test_a_run_is_recorded_in_full(talk, recorder, model, retriever):
    talk.say(CSV, {"count_rows": {"file": "a.csv"}}, "All clean.")
    (trace,) = read_traces(recorder.folder)
    assert (trace.task, trace.thread_id) == (CSV, "1")
    assert (trace.outcome, trace.output, trace.reward) == ("completed", "All clean.", None)
    first, second = trace.calls
    assert first.reply.tool_calls[0].args == {"file": "a.csv"}
    assert [result.content for result in first.tool_results] == ["12 rows"]
    assert [schema["function"]["name"] for schema in first.task_tools] == ["count_rows"]
    assert second.usage.input_tokens == 7
    (skill,) = second.skills
    assert skill.hash == retriever.get_skill("csv").content_hash
    assert skill.text == "# csv\n\nTrim each cell."
    assert skill.scores["relevance"] >= 0.5
    assert [m.content for m in second.prompt()] == [m.text for m in model.prompts[1]]
    assert recorder._spans == {}


def test_no_skill_text_is_left_once_skills_are_removed(talk, recorder):
    read = {"read_skill_file": {"skill": "chart"}}
    talk.say(CSV, {"load_skill": {"skill": "chart"}}, [read, {"count_rows": {"file": "a"}}])
    fetch, mixed, last = read_traces(recorder.folder)[0].calls
    assert fetch.action is None
    assert [call.name for call in mixed.action.tool_calls] == ["count_rows"]
    assert [m.content for m in last.prompt([])] == ["Be brief.", CSV, "", "12 rows"]
    assert "Label both" in last.prompt(last.skills[1:])[0].content


def test_a_users_lookalike_is_not_taken_for_a_skill(talk, recorder):
    text = '<skills>\n<skill id="x">\nhello\n</skill>\n</skills>'
    talk.say(text)
    (call,) = read_traces(recorder.folder)[0].calls
    assert "x" not in [skill.id for skill in call.skills]
    assert call.prompt([])[-1].content == text


def test_skills_that_a_node_lays_out_itself_are_separated(model, retriever, recorder):
    def answer(state):
        return {"messages": model.invoke(f"Notes: {state['skills'][0]['text']} Task: tidy")}

    steps = [("skills", SkillLoaderNode(retriever)), answer]
    graph = StateGraph(SkillState).add_sequence(steps).add_edge(START, "skills").compile()
    graph.invoke({"messages": CSV}, {"callbacks": [recorder]})
    (call,) = read_traces(recorder.folder)[0].calls
    assert [skill.id for skill in call.skills] == ["csv"]
    assert call.prompt([])[0].content == "Notes:  Task: tidy"


@pytest.mark.parametrize("max_tokens", [100, 600])
def test_a_model_without_tools_is_told_of_none(model, retriever, recorder, max_tokens):
    skills = DSRMiddleware(retriever, tools=False, max_tokens=max_tokens)
    create_agent(model, middleware=[skills]).invoke(
        {"messages": "/rollout"}, {"callbacks": [recorder]}
    )
    assert model.system().count('<skill id="rollout" rest="not shown">') == 1
    assert read_traces(recorder.folder)[0].calls[0].prompt()[0].content == model.system()


def test_rewards_come_later_by_run_id(talk, recorder):
    run_id = uuid4()
    others = [BaseCallbackHandler()]
    talk.agent.invoke({"messages": CSV}, THREAD | {"run_id": run_id, "callbacks": others})
    recorder.add_reward(run_id, 0)
    recorder.add_reward(run_id, 1)
    assert [(t.run_id, t.success) for t in read_traces(recorder.folder)] == [(str(run_id), True)]


def test_a_reward_function_scores_each_run(model, tmp_path):
    recorder = TraceRecorder(tmp_path, reward=lambda trace: trace.output == "42")
    model.script[:] = ["42", "41"]
    for _ in range(2):
        create_agent(model).invoke({"messages": "6 x 7?"}, {"callbacks": [recorder]})
    assert [trace.reward for trace in read_traces(tmp_path)] == [1, 0]


@pytest.mark.parametrize(
    ("error", "outcome"), [(RuntimeError("down"), "failed"), (KeyboardInterrupt(), "interrupted")]
)
def test_a_run_that_raises_keeps_its_calls(talk, recorder, error, outcome):
    with pytest.raises(type(error)):
        talk.say(CSV, {"count_rows": {"file": "a"}}, error)
    (trace,) = read_traces(recorder.folder)
    assert trace.outcome == outcome
    assert trace.calls[0].tool_results
    assert type(error).__name__ in trace.calls[1].error
    assert recorder._spans == {}


def test_a_run_that_waits_for_a_person_and_its_resumption(talk, recorder):
    talk.say(CSV, {"count_rows": {"file": "payroll"}})
    talk.agent.invoke(Command(resume="9 rows"), THREAD)
    paused, resumed = read_traces(recorder.folder)
    assert (paused.outcome, resumed.outcome, resumed.task) == ("interrupted", "completed", CSV)
    assert [skill.id for skill in resumed.skills] == ["csv"]


@pytest.mark.parametrize(
    ("call", "outcome"),
    [({"count_rows": {"file": "payroll"}}, "interrupted"), ({"hand_off": {}}, "completed")],
)
def test_a_subgraph_that_pauses_or_hands_off_has_not_failed(model, recorder, call, outcome):
    @tool
    def hand_off() -> Command:
        """Pass the task on."""
        return Command(goto="colleague", graph=Command.PARENT)

    agent = create_agent(model, [count_rows, hand_off]).with_config(callbacks=[recorder])
    team = StateGraph(SkillState).add_node("agent", agent).add_node("colleague", lambda state: {})
    model.script.append(call)
    team.add_edge(START, "agent").compile(InMemorySaver()).invoke({"messages": CSV}, THREAD)
    (trace,) = read_traces(recorder.folder)
    assert (trace.outcome, trace.error) == (outcome, None)


@pytest.mark.parametrize("kind", ["text", "input_text"])
def test_content_blocks_are_routed_and_recorded(talk, recorder, kind):
    picture = {"type": "image", "url": "sheet.png"}
    first, second = ({"type": kind, "text": text} for text in ["Clean this messy", "CSV file"])
    assert talk.say([first, picture, {"type": "text"}, second]) == ["csv"]
    (trace,) = read_traces(recorder.folder)
    assert trace.task == "Clean this messy\nCSV file"
    assert trace.calls[0].messages[-1].content == "Clean this messy\n[image]\nCSV file"


def test_an_empty_reply_is_not_an_action(talk, recorder):
    talk.say(CSV, "")
    assert read_traces(recorder.folder)[0].calls[0].action is None


async def test_a_cancelled_run(chat, model, recorder):
    started = asyncio.Event()

    @tool
    async def wait() -> None:
        """Wait."""
        started.set()
        await asyncio.Event().wait()

    model.script.append({"wait": {}})
    config = THREAD | {"callbacks": [recorder]}
    task = asyncio.create_task(chat(tools=[wait]).agent.ainvoke({"messages": CSV}, config))
    await started.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert read_traces(recorder.folder)[0].outcome == "interrupted"
    assert recorder._spans == {}


async def test_concurrent_runs_stay_apart(chat, recorder):
    agent = chat(checkpointer=False).agent.with_config(callbacks=[recorder])
    await agent.abatch([{"messages": text} for text in [CSV, DOCKER] * 3])
    runs = [(t.task, len(t.calls), t.skills[0].id) for t in read_traces(recorder.folder)]
    assert sorted(runs) == [(CSV, 1, "csv")] * 3 + [(DOCKER, 1, "docker")] * 3


def test_subagents_are_part_of_the_run(model, retriever, recorder):
    from deepagents import create_deep_agent

    agent = create_deep_agent(model, middleware=[DSRMiddleware(retriever)])
    task = {"task": {"description": DOCKER, "subagent_type": "general-purpose"}}
    model.script[:] = [task, "Built.", "Both done."]
    list(agent.with_config(callbacks=[recorder]).stream({"messages": CSV}))
    (trace,) = read_traces(recorder.folder)
    calls = [(call.agent, call.skills[0].id) for call in trace.calls]
    assert calls == [("", "csv"), ("general-purpose", "docker"), ("", "csv")]
    assert (trace.calls[0].tool_results[0].content, trace.output) == ("Built.", "Both done.")
    assert not any("<skills>" in message.content for c in trace.calls for message in c.prompt([]))


def test_a_summary_is_not_an_action(model, recorder):
    writer = FakeListChatModel(responses=["They counted."])
    summarize = SummarizationMiddleware(writer, trigger=("messages", 3), keep=("messages", 1))
    agent = create_agent(model, middleware=[summarize], checkpointer=InMemorySaver())
    agent.invoke({"messages": ["one", ("ai", "two"), "three"]}, THREAD | {"callbacks": [recorder]})
    summary, answer = read_traces(recorder.folder)[0].calls
    assert (summary.purpose, summary.action, answer.action.content) == (
        "summarization",
        None,
        "Done.",
    )


def test_files_are_private_and_hold_no_credentials(talk, recorder, monkeypatch):
    key = "sk-" + "Ab1" * 12
    monkeypatch.setenv("SHOP_API_KEY", "plain-looking-value")
    call = {"count_rows": {"file": "plain-looking-value", "password": "swordfish"}}
    with pytest.raises(RuntimeError):
        talk.say(f"{CSV} \ud800 with {key}", call, RuntimeError(f"bad key {key}"))
    (file,) = recorder.folder.iterdir()
    assert not any(secret in file.read_text() for secret in [key, "plain-looking", "swordfish"])
    assert len(read_traces(file)[0].calls) == 2
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(recorder.folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("redact", "task"),
    [(False, "Ann password=abcd1"), (lambda t: t.replace("Ann", "X"), "X password=[REDACTED]")],
)
def test_redaction_can_be_dropped_or_extended(model, tmp_path, redact, task):
    model.invoke("Ann password=abcd1", {"callbacks": [TraceRecorder(tmp_path, redact=redact)]})
    (trace,) = read_traces(tmp_path)
    assert (trace.task, trace.output) == (task, "Done.")


def test_a_folder_that_fails_never_stops_the_agent(talk, recorder, caplog):
    recorder.folder.rmdir()
    recorder.folder.touch()
    assert talk.say(CSV) == ["csv"]
    assert "TraceRecorder" in caplog.text
    assert recorder._spans == {}
    with pytest.raises(DSRError, match="writable folder"):
        TraceRecorder(recorder.folder)


def test_masking_leaves_what_a_record_is_read_by(chat, retriever, tmp_path):
    talk = chat()
    recorder = TraceRecorder(tmp_path, redact=lambda text: re.sub(r"[\ds]", "#", text))
    talk.agent = talk.agent.with_config(callbacks=[recorder])
    talk.say(CSV)
    (trace,) = read_traces(tmp_path)
    assert "me##y" in trace.task
    assert [(s.id, s.hash) for s in trace.skills] == [
        ("csv", retriever.get_skill("csv").content_hash)
    ]


def test_all_that_lies_under_a_secret_argument_is_masked(talk, recorder):
    login = {"file": "a.csv", "credentials": {"user": "ann", "value": "swordfish"}}
    talk.say(CSV, {"count_rows": login})
    (file,) = recorder.folder.iterdir()
    assert "swordfish" not in file.read_text()
    (schema,) = read_traces(file)[0].calls[0].task_tools
    assert schema["function"]["parameters"]["properties"]["password"]["type"] == "string"
