import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from benchmarks.synthetic import write_skill
from langchain_dsr.cli import main

UNTIDY = Path(__file__).parents[1] / "library/untidy"


@pytest.fixture
def dsr(monkeypatch, capsys):
    """Run the command; return what it printed, or the message that it failed with."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["dsr", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        assert bool(exit_.value.code) == fails, exit_.value.code
        return exit_.value.code if fails else capsys.readouterr().out

    return run


def test_index_search_explain_and_eval(dsr, fruit, tmp_path):
    index = "--index", tmp_path / "index"
    assert "3 added" in dsr("index", fruit, *index)
    assert "0 embedded" in dsr("index", fruit, *index)
    write_skill(fruit, "fig", r'"Dry [bold]figs\e[2J."')
    shown = dsr("search", "dry figs", "--skills", fruit, *index, "-k", 1)
    assert "Dry [bold]figs[2J." in shown
    assert "\x1b" not in shown
    found = json.loads(dsr("search", "cider", *index, "--json", "--filter", '{"tags": "drink"}'))
    assert [one["id"] for one in found] == ["apple", "lemon"]
    assert "plum: dropped at retrieve" in dsr(
        "explain", "cider", *index, "-k", 1, "--skill", "plum"
    )

    queries = tmp_path / "queries.jsonl"
    queries.write_text('{"id": "q", "query": "make cider and jam", "gold": ["apple", "plum"]}')
    assert "dpp - embedder, multi: Recall" in dsr("eval", queries, *index)
    written = "--predictions", tmp_path / "predictions.json"
    (rows,) = json.loads(
        dsr("eval", queries, *index, "-k", 1, "-k", 2, "--json", *written)
    ).values()
    assert {row["k"]: row["means"]["recall"] for row in rows if row["method"] == "dpp"} == {
        1: 0.5,
        2: 1,
    }
    assert sorted(json.loads(written[1].read_text())["q"]) == ["apple", "plum"]
    queries.write_text('{"query": "jam", "gold": ["plumb"]}')
    assert "Did you mean 'plum'" in dsr("eval", queries, *index, fails=True)


def test_a_read_only_index_is_not_reported_as_synced(dsr, fruit, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert "read-only" in dsr("index", fruit, "--index", tmp_path, fails=True)


def test_version(dsr):
    assert dsr("--version") == f"{version('langchain-dsr')}\n"


def test_doctor(dsr):
    shown = dsr("doctor", UNTIDY)
    assert f"skipped  {UNTIDY / 'empty/SKILL.md'}: the file is empty" in shown
    assert "20 skills load: 7 repaired, 1 skipped, 0 shadowed." in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("index {tmp}/nowhere", "does not exist"),
        ("index {tmp}/empty", "no skills in"),
        ("index {fruit} --embedder {tmp}/empty", "would not load"),
        ("index {fruit} --index {fruit}/plum/SKILL.md", "cannot be written"),
        ("search x --index {tmp}/empty", "dsr index"),
        ("search x -k 0", "at least 1"),
        ("search x --preset quick", "Unknown preset"),
        ("search x --filter tags=git", "not JSON"),
        ("eval {tmp}/none.jsonl", "cannot be read"),
    ],
)
def test_bad_input_is_one_line(dsr, fruit, tmp_path, command, message):
    (tmp_path / "empty").mkdir()
    error = dsr(*(word.format(tmp=tmp_path, fruit=fruit) for word in command.split()), fails=True)
    assert message in error
    assert "\n" not in error


def test_the_real_process_fails_cleanly():
    done = subprocess.run(
        [sys.executable, "-m", "langchain_dsr", "search", " "], capture_output=True
    )
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr == b"Error: The query is blank. Describe the task that needs skills.\n"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "langchain_dsr", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "chromadb", "transformers", "langgraph"})
