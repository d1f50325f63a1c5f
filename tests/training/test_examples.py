"""The examples and the demo. DSR_SLOW_TESTS=1 also trains the pretrained model, for minutes."""

import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
from training_toys import SIZES, toy_config
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from langchain_dsr import DSRRetriever
from langchain_dsr.traces import read_traces
from langchain_dsr.training import (
    DEMO_MODEL,
    Skill0Trainer,
    demo_config,
    demo_problem,
    load_chat_model,
)
from langchain_dsr.training.policy import Policy
from langchain_dsr.training.rollout import Episode, play

EXAMPLES = Path(__file__).parents[2] / "examples"
slow = pytest.mark.skipif(not os.environ.get("DSR_SLOW_TESTS"), reason="takes minutes")


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda name: runpy.run_path(str(EXAMPLES / name))


def test_record_and_export(example, capsys):
    example("record_and_export.py")
    assert "refund: 8 runs to train on, 2 held back" in capsys.readouterr().out


def test_the_whole_loop_with_a_model_small_enough_to_learn_in_seconds(
    example, tmp_path, monkeypatch
):
    tokenizer, folder = AutoTokenizer.from_pretrained(DEMO_MODEL), tmp_path / "model"
    sizes = SIZES | {"vocab_size": len(tokenizer), "eos_token_id": 2, "initializer_range": 0.02}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(LlamaConfig(**sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    config = toy_config(
        lora_rank=0,
        warm_start_epochs=20,
        tasks_per_update=8,
        group_size=2,
        updates=1,
        validate_every=999,
        max_new_tokens=40,
        cooldown=0.5,
    )
    loop = example("whole_loop.py")
    # A random model cannot tell topics apart so soon, but it can learn one queue for both.
    monkeypatch.setitem(sys.modules["help_desk"].QUEUES, "password", "amber")
    runs = loop["main"](tmp_path, str(folder), config)
    assert [(run.success, run.skills) for run in runs] == [(True, [])] * 4

    skill = tmp_path / "skills" / "refund.md"
    skill.write_text(skill.read_text().replace("amber", "teal"))
    library = DSRRetriever.from_directory(tmp_path / "skills", index_dir=tmp_path / "index", k=1)
    model = load_chat_model(tmp_path / "run")
    agent = loop["desk_agent"](model, library, tmp_path / "edited", tmp_path / "run")
    next(
        step for step in agent.stream({"messages": "I need help with a refund."}) if "model" in step
    )
    assert "teal" in read_traces(tmp_path / "edited")[0].skills[0].text


@slow
def test_the_whole_loop_with_the_pretrained_model(example, tmp_path):
    runs = example("whole_loop.py")["main"](tmp_path)
    assert [(run.success, run.skills) for run in runs] == [(True, [])] * 4


def test_the_demos_procedures_come_from_the_seed_and_no_wording_is_reused():
    problem = demo_problem(0)
    assert problem.fingerprint == demo_problem(0).fingerprint
    assert {s.body for s in problem.skills[1:]}.isdisjoint(s.body for s in demo_problem(1).skills)
    assert len({task.instruction for task in problem.tasks}) == len(problem.tasks)


def test_the_pretrained_model_solves_the_demo_only_with_its_skills():
    problem = demo_problem(0)
    tasks = problem.test[:2]
    on, off = [Episode(t, problem.bank.of(t)) for t in tasks], [Episode(t) for t in tasks]
    play(Policy(DEMO_MODEL, demo_config(), torch.device("cpu")), problem.environment, on + off)
    assert [episode.success for episode in on + off] == [True, True, False, False]


@slow
def test_the_demo_meets_its_targets(tmp_path):
    report = Skill0Trainer(DEMO_MODEL, demo_problem(0), tmp_path, demo_config()).train()
    assert report.before.success_without_skills <= 0.15
    assert report.after.success_without_skills >= 0.9
    assert report.before.prompt_tokens_per_step >= 3 * report.after.prompt_tokens_per_step
