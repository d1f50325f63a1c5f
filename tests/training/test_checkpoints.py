"""Resuming, crashes, and several processes."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
from itertools import count

import pytest
import torch
import training_toys
from langchain_core.messages import HumanMessage
from training_toys import Coin, toy_problem

from langchain_dsr.agent.manifest import MANIFEST_FILE, SkillManifest
from langchain_dsr.errors import DSRError
from langchain_dsr.training import Conversation, Demonstration, load_chat_model
from langchain_dsr.training.checkpoints import claimed, latest_checkpoint
from langchain_dsr.training.learner import Learner


def fail_on_call(monkeypatch, method, number, error):
    real, calls = getattr(Learner, method), count(1)

    def failing(*args):
        if next(calls) == number:
            raise error
        return real(*args)

    monkeypatch.setattr(Learner, method, failing)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kl": 0.1, "passes": 2, "cooldown": 0.9},
        {"lora_rank": 0, "kl": 0.1},
        {"warm_start_epochs": 4},
        {"bf16": True, "batch_tokens": 8},
    ],
    ids=str,
)
def test_a_resumed_run_is_the_unbroken_one(run, monkeypatch, settings):
    shown = [Demonstration(Conversation([HumanMessage(f"Do {n}")]), "ok") for n in range(3)]
    problem = toy_problem(demonstrations=shown if "warm_start_epochs" in settings else ())
    whole = run(problem, "whole", **settings)
    fail_on_call(monkeypatch, "learn", 4, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        run(problem, **settings)
    resumed = run(problem, **settings)
    resumed.assert_same_as(whole)
    assert resumed.report == whole.report
    assert run(problem, **settings).report == whole.report  # a finished run is left as it is


@pytest.mark.parametrize("first", range(41) if os.environ.get("DSR_SLOW_TESTS") else [24])
def test_kill_9_at_any_file_operation_loses_nothing(run, tiny, tmp_path, first):
    """DSR_SLOW_TESTS=1 tries every operation of the run, and not just every 41st."""
    settings = {"validate_every": 1}
    whole = run(name="whole", **settings)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["langchain_dsr.training.trainer", "transformers.models.llama.modeling_llama"]
    )
    for operation in count(first, 41):
        out = tmp_path / f"killed-{operation}"
        victim = processes.Process(
            target=training_toys.train, args=(tiny, str(out), settings, operation)
        )
        victim.start()
        victim.join()
        if victim.exitcode != -signal.SIGKILL:
            break
        if (out / MANIFEST_FILE).exists():
            assert SkillManifest.load(out) == SkillManifest.load(latest_checkpoint(out))
        run(name=out.name, **settings).assert_same_as(whole)
        assert SkillManifest.load(out) == SkillManifest.load(whole.out)
    assert victim.exitcode == 0
    assert operation > 50


def test_a_full_disk_leaves_the_last_checkpoint(run, read_run, monkeypatch, tmp_path):
    fail_on_call(monkeypatch, "save", 2, OSError(28, "No space left on device"))
    with pytest.raises(DSRError, match="No space left"):
        run()
    assert read_run(tmp_path / "run").checkpoint.name == "checkpoint-000002"
    run().assert_same_as(run(name="whole"))


def test_out_of_memory_names_the_setting_with_which_the_run_goes_on(run, monkeypatch):
    fail_on_call(monkeypatch, "learn", 3, torch.OutOfMemoryError())
    with pytest.raises(DSRError, match="Lower batch_tokens"):
        run()
    assert run(batch_tokens=64).checkpoint.name == "checkpoint-000004"


def test_a_broken_environment_stops_the_run_and_it_resumes_once_mended(run, tmp_path):
    def environment():
        if any((tmp_path / "run").glob("checkpoint-*")):
            raise ConnectionError("the simulator is down")
        return Coin()

    with pytest.raises(DSRError, match=r"Every episode failed.*the simulator is down"):
        run(toy_problem(environment))
    run().assert_same_as(run(name="whole"))


def test_another_run_is_not_overwritten(run, read_run):
    first = run()
    with pytest.raises(DSRError, match="differs in its seed"):
        run(seed=1)
    with pytest.raises(DSRError, match="differs in its tasks or skills"):
        run(toy_problem(train=toy_problem().train[:2]))
    with claimed(first.out), pytest.raises(DSRError, match="Another trainer"):
        run()
    read_run(first.out).assert_same_as(first)


@pytest.mark.parametrize("name", ["adapter_model.safetensors", "training-state.json"])
def test_a_damaged_checkpoint_is_refused(run, name):
    done = run(updates=1)
    file = done.checkpoint / name
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(DSRError, match="damaged"):
        load_chat_model(done.out)


def test_two_processes_with_unequal_steps_train_as_one(run, read_run, tiny, tmp_path):
    # Three tasks of one step or three: the processes differ in episodes and in forward passes.
    settings = {"batch_tokens": 64, "kl": 0.1, "learning_rate": 1e-3}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # --multi_gpu selects torch's launcher. On CPUs, the processes then meet through gloo.
    launch = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    script = [training_toys.__file__, tiny, tmp_path / "two", json.dumps(settings)]
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch.split(), *script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    read_run(tmp_path / "two").assert_same_as(run(**settings), tolerance=1e-4)
