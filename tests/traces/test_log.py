import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from langchain_dsr.errors import DSRError
from langchain_dsr.traces import Message, ModelCall, add_reward, find_trace, log, read_traces

VERSION_1 = """\
{"version":1,"run_id":"r","time":"2027-01-02T08:00:00Z","kind":"start","task":"Sum","tags":[]}
{"version":1,"run_id":"r","time":"2027-01-02T08:00:01Z","kind":"call","step":0,"messages":\
[{"role":"system","content":"Hi"}],"skills":[{"id":"a","name":"a","hash":"0f","text":"Add."}],\
"skills_at":{"message":0,"offset":2,"separator":"\\n\\n"},"reply":{"role":"assistant",\
"tool_calls":[{"id":"1","name":"add","args":{"a":1}}]}}
{"version":1,"run_id":"r","time":"2027-01-02T08:00:02Z","kind":"tool","step":0,"message":\
{"role":"tool","content":"2","tool_call_id":"1"}}
{"version":1,"run_id":"r","time":"2027-01-02T08:00:03Z","kind":"end","outcome":"completed"}
{"version":1,"run_id":"r","time":"2027-01-02T08:00:04Z","kind":"reward","reward":1.0}
"""

fork = multiprocessing.get_context("fork")


@pytest.mark.parametrize(
    "saved",
    [
        VERSION_1,
        "\ufeff" + VERSION_1.replace("\n", "\r\n\r\n"),
        VERSION_1.rstrip(),
        VERSION_1.replace("\n", ",\n"),
        VERSION_1.replace('"task"', '"Task"').replace('"run_id"', '"RUN_ID"'),
        VERSION_1.replace('{"version":1,', '{"added_later":true,"version":1,'),
    ],
)
def test_version_1_always_opens(tmp_path, saved, caplog):
    (tmp_path / "all.jsonl").write_bytes(saved.encode())
    (trace,) = read_traces(tmp_path)
    (call,) = trace.calls
    assert (trace.task, trace.outcome, trace.success) == ("Sum", "completed", True)
    assert call.tool_results[0].to_langchain().content == "2"
    assert call.action.to_langchain().tool_calls[0]["args"] == {"a": 1}
    assert call.prompt()[0].content.startswith("Hi\n\n<skills>")
    assert not caplog.records


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "all.jsonl").write_text(VERSION_1.replace('"version":1', '"version":2'))
    with pytest.raises(DSRError, match=r"all.jsonl:1 .*Upgrade"):
        read_traces(tmp_path)


def test_another_encoding_is_named(tmp_path, caplog):
    (tmp_path / "all.jsonl").write_text(VERSION_1, "utf-16")
    assert read_traces(tmp_path) == []
    assert "line 1 is torn, or is not JSON in UTF-8" in caplog.text


def test_reading_needs_neither_langchain_nor_langgraph(write_run):
    code = (
        "import sys; from langchain_dsr.traces import read_traces; read_traces(sys.argv[1]);"
        "assert not {'langchain_core', 'langgraph'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, write_run("r")], check=True)


def test_a_file_torn_at_any_byte_keeps_its_whole_lines_and_takes_a_reward(write_run):
    file = write_run("r")
    whole = file.read_bytes()
    first, second, third = (at for at, byte in enumerate(whole) if byte == ord("\n"))
    for size in range(first, len(whole)):
        file.write_bytes(whole[:size])
        add_reward(file, "r", 1)
        (trace,) = read_traces(file)
        assert (trace.reward, len(trace.calls)) == (1, size >= second)
        assert trace.outcome == ("completed" if size >= third else "unfinished")


def test_a_line_past_the_limit_costs_only_itself(write_run, monkeypatch, caplog):
    file = write_run("r")
    monkeypatch.setattr(log, "MAX_LINE_BYTES", 1000)
    file.write_bytes(b"x" * 5000 + b"\n" + b"[" * 999 + b"\n" + file.read_bytes())
    assert read_traces(file)[0].outcome == "completed"
    assert "line 1 is over 1,000 bytes, and 1 more" in caplog.text
    with pytest.raises(DSRError, match="over the limit"):
        write_run("long", task="x" * 1000)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_no_damage_crashes_the_reader_or_costs_another_run(tmp_path, write_run, data):
    records = [json.loads(line) for line in VERSION_1.splitlines()]
    record = data.draw(st.sampled_from(records))
    record[data.draw(st.sampled_from(sorted(record.keys() - {"version"})))] = data.draw(json_values)
    lines = [json.dumps(record).encode() for record in records]
    lines.insert(data.draw(st.integers(1, 5)), data.draw(st.binary(max_size=20)))
    sound = write_run("sound")
    file = tmp_path / "damaged.jsonl"
    file.write_bytes(b"\n".join(lines) + b"\n" + sound.read_bytes())
    sound.unlink()
    traces = {trace.run_id: trace for trace in read_traces(file)}
    assert traces["sound"].outcome == "completed"
    assert all(
        call.prompt() != call.prompt([])
        for run in traces.values()
        for call in run.calls
        if call.skills
    )


def append_calls(file, steps, acknowledge=lambda step: None):
    for step in steps:
        message = Message(role="user", content="é" * 20_000)
        log.append(file, ModelCall(run_id="r", step=step, messages=[message]))
        acknowledge(step)


def test_processes_that_share_a_file_lose_nothing(tmp_path, caplog):
    file = tmp_path / "r.jsonl"
    writers = [fork.Process(target=append_calls, args=(file, range(n, 80, 4))) for n in range(4)]
    for action in [fork.Process.start, fork.Process.join]:
        for writer in writers:
            action(writer)
    assert sorted(call.step for call in read_traces(file)[0].calls) == list(range(80))
    assert not caplog.records


@pytest.mark.parametrize("seed", range(int(os.environ.get("DSR_TRACE_KILLS", 3))))
def test_a_killed_writer_loses_nothing_that_it_wrote(tmp_path, seed):
    file = tmp_path / "r.jsonl"
    inbox, outbox = fork.Pipe(duplex=False)
    writer = fork.Process(target=append_calls, args=(file, range(2000), outbox.send))
    writer.start()
    outbox.close()
    written = [inbox.recv() for _ in range(random.Random(seed).randint(1, 30))]
    os.kill(writer.pid, signal.SIGKILL)
    writer.join()
    add_reward(tmp_path, "r", 1)
    (trace,) = read_traces(tmp_path)
    assert [call.step for call in trace.calls][: len(written)] == written
    assert (trace.outcome, trace.reward) == ("unfinished", 1)


def test_a_run_is_found_by_part_of_its_id_and_in_a_joined_file(tmp_path, write_run):
    files = [write_run(run_id) for run_id in ["run-17", "run-28"]]
    assert find_trace(tmp_path, "28").run_id == "run-28"
    (tmp_path / "all.jsonl").write_bytes(b"".join(file.read_bytes() for file in files))
    for file in files:
        file.unlink()
    add_reward(tmp_path, "run-17", 0.25)
    assert [trace.reward for trace in read_traces(tmp_path)] == [0.25, None]


@pytest.mark.parametrize(
    ("run_id", "reward", "message"),
    [
        ("run", 1, "2 runs match"),
        ("gone", 1, "No run matches"),
        ("../run-1", 1, "not a run id"),
        ("run-1", float("nan"), "finite number"),
    ],
)
def test_a_bad_reward_changes_nothing(tmp_path, write_run, run_id, reward, message):
    before = {file: file.read_bytes() for file in map(write_run, ["run-1", "run-2"])}
    with pytest.raises(DSRError, match=message):
        add_reward(tmp_path, run_id, reward)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
