"""Internalize: train a model with its skills, until it works without them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from langchain_dsr.errors import DSRError

if TYPE_CHECKING:
    from langchain_dsr.training.config import Rendering, Skill0Config
    from langchain_dsr.training.conversation import Conversation, Line
    from langchain_dsr.training.dataset import export_traces
    from langchain_dsr.training.demo import DEMO_MODEL, demo_config, demo_problem
    from langchain_dsr.training.environments.agent import AgentEnvironment
    from langchain_dsr.training.environments.protocol import Environment, Step
    from langchain_dsr.training.environments.recorded import traces_problem
    from langchain_dsr.training.environments.search import SearchEnvironment
    from langchain_dsr.training.environments.textworld import (
        TextWorldEnvironment,
        textworld_problem,
    )
    from langchain_dsr.training.problem import Problem
    from langchain_dsr.training.rendering import render_context
    from langchain_dsr.training.report import Report
    from langchain_dsr.training.serving import load_chat_model
    from langchain_dsr.training.tasks import Demonstration, Task
    from langchain_dsr.training.trainer import Skill0Trainer

__all__ = [
    "DEMO_MODEL",
    "AgentEnvironment",
    "Conversation",
    "Demonstration",
    "Environment",
    "Line",
    "Problem",
    "Rendering",
    "Report",
    "SearchEnvironment",
    "Skill0Config",
    "Skill0Trainer",
    "Step",
    "Task",
    "TextWorldEnvironment",
    "demo_config",
    "demo_problem",
    "export_traces",
    "load_chat_model",
    "render_context",
    "textworld_problem",
    "traces_problem",
]

# Loaded on first use, so that exporting traces needs neither torch nor the extras.
_MODULES = {
    "config": ("Rendering", "Skill0Config"),
    "conversation": ("Conversation", "Line"),
    "dataset": ("export_traces",),
    "demo": ("DEMO_MODEL", "demo_config", "demo_problem"),
    "environments.agent": ("AgentEnvironment",),
    "environments.protocol": ("Environment", "Step"),
    "environments.recorded": ("traces_problem",),
    "environments.search": ("SearchEnvironment",),
    "environments.textworld": ("TextWorldEnvironment", "textworld_problem"),
    "problem": ("Problem",),
    "rendering": ("render_context",),
    "report": ("Report",),
    "serving": ("load_chat_model",),
    "tasks": ("Demonstration", "Task"),
    "trainer": ("Skill0Trainer",),
}
_EXTRAS = {"textworld": "textworld"} | dict.fromkeys(
    ("accelerate", "fontTools", "matplotlib", "peft", "PIL", "tensorboard"), "train"
)


def __getattr__(name: str) -> Any:
    module = next((module for module, names in _MODULES.items() if name in names), None)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{module}"), name)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if (extra := _EXTRAS.get(package)) is None:
            raise
        raise DSRError(
            f"{name} needs {package}, which comes with the {extra!r} extra. "
            f'In a clone of langchain-dsr, run: pip install ".[{extra}]"'
        ) from error
