"""A day's conversation while the library changes, then its export from the command line."""

import shutil
from uuid import uuid4

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from typer.testing import CliRunner

from benchmarks.synthetic import write_skill
from langchain_dsr import DSRMiddleware, DSRRetriever, TraceRecorder, bundled_skills
from langchain_dsr.cli import app
from langchain_dsr.traces import read_traces

EXPENSES = "File an expense claim for travel or meals."


def test_converse_edit_restart_reward_and_export(model, tmp_path):
    library = shutil.copytree(bundled_skills(), tmp_path / "skills")
    retriever = DSRRetriever.from_directory(library, tmp_path / "index")
    recorder = TraceRecorder(tmp_path / "traces")

    def say(text, *script, reward=1):
        """Each turn is a restart."""
        model.script[:], run_id = script, uuid4()
        config = {"run_id": run_id, "callbacks": [recorder], "configurable": {"thread_id": "1"}}
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            agent = create_agent(model, middleware=[DSRMiddleware(retriever)], checkpointer=saver)
            agent.invoke({"messages": text}, config)
        recorder.add_reward(run_id, reward)
        return model.skills()

    assert say("Good morning!") == []
    for table in ["orders", "users", "invoices", "events"]:
        assert "sql-query-tuning" in say(f"My SQL query on {table} is slow. Which index helps?")
    assert "regex" in say("go on", {"load_skill": {"skill": "regex"}})
    assert say("Write a Dockerfile for my web service") == ["docker-images"]

    write_skill(library, "expenses", EXPENSES, "Use form 7.")
    retriever.sync()
    assert say("File an expense claim for my client dinner", reward=0) == ["expenses"]
    file = write_skill(library, "expenses", EXPENSES, "Use form nine.")
    say("Are you sure?")
    assert "Use form nine." in model.system()
    file.unlink()
    assert say("Thanks") == []

    prompts = [call.prompt() for trace in read_traces(recorder.folder) for call in trace.calls]
    assert [[m.content for m in p] for p in prompts] == [[m.text for m in p] for p in model.prompts]
    arguments = ["traces", "export", str(recorder.folder), "--out", str(tmp_path / "data")]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0
    assert "unsuccessful: 1" in result.output
    assert "Which index helps?" in (tmp_path / "data" / "train.jsonl").read_text()
