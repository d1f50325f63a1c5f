import json
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText, Qwen2_5_VLConfig, Qwen2VLImageProcessorPil

sys.path.insert(0, str(Path(__file__).parent))

from training_toys import SIZES, save_model, toy_config, toy_problem

from langchain_dsr.training import Skill0Trainer
from langchain_dsr.training.policy import Policy


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a random two-layer Llama."""
    return save_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def qwen(tmp_path_factory):
    """A random Qwen2.5-VL."""
    folder = tmp_path_factory.mktemp("qwen")
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = Qwen2_5_VLConfig(
        text_config=SIZES | {"rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": 32, "initializer_range": 0.2},
        vision_start_token_id=2,
        image_token_id=3,
        vision_end_token_id=4,
    )
    Qwen2VLImageProcessorPil().save_pretrained(folder)
    return save_model(folder, config, AutoModelForImageTextToText)


@pytest.fixture
def make_policy(tiny):
    def make(model=tiny, **settings):
        config = toy_config(**settings)
        return Policy(model, config, torch.device(config.device))

    return make


class Run:
    """A finished run, and what it wrote."""

    def __init__(self, out, report=None):
        self.out, self.report = out, report
        self.rows = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
        (self.checkpoint,) = out.glob("checkpoint-*")
        self.weights = load_file(next(self.checkpoint.glob("*model.safetensors")))

    def assert_same_as(self, other, tolerance=0.0):
        torch.testing.assert_close(self.weights, other.weights, rtol=0, atol=tolerance)
        assert [row.get("reward") for row in self.rows] == [row.get("reward") for row in other.rows]


@pytest.fixture
def read_run():
    return Run


@pytest.fixture
def run(tiny, tmp_path):
    def train(problem=None, name="run", model=tiny, **settings):
        out = tmp_path / name
        trainer = Skill0Trainer(model, problem or toy_problem(), out, toy_config(**settings))
        return Run(out, trainer.train(progress=False))

    return train
