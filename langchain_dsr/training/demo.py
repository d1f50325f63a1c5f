"""A small problem that a CPU can learn in minutes: procedures that no model could know.

Each machine of a plant is serviced in three steps. They are drawn from a seed, and written down
only in that machine's skill.
"""

import re
from random import Random
from typing import Any

from langchain_dsr.library import Skill
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.tasks import Task

DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_STEPS = 3
_MACHINES = "boiler pump turbine furnace crane press lathe mixer generator compressor".split()  # noqa: SIM905
_ACTIONS = "drain rinse seal polish tighten inspect cool flush weigh dry paint lift".split()  # noqa: SIM905
_WORDINGS = (
    "Service the {}.",
    "Please service the {}.",
    "The {} is due for service.",
    "Run the {} procedure.",
    "Time to look after the {}.",
    "Can you service our {}?",
    "The {} needs maintenance.",
    "Start work on the {}.",
    "Today's job is the {}.",
    "Take care of the {} now.",
    "We have a ticket for the {}.",
    "Do the routine on the {}.",
    "Get the {} ready for tomorrow.",
    "Our {} has to be serviced.",
    "Go through the steps for the {}.",
    "Next on the list: the {}.",
    "I need the {} serviced today.",
    "Begin maintenance of the {}.",
    "Would you see to the {}?",
    "The foreman wants the {} done.",
    "Handle the {} before lunch.",
    "It is the {}'s turn.",
    "Work order: one {}.",
    "Carry out the {} service.",
    "Nobody has serviced the {} yet.",
    "Help me with the {}, please.",
    "Attend to the {} in hall two.",
    "The night shift left us the {}.",
)
_GENERAL = """Every machine in the plant has its own service procedure, and the order matters.
A wrong step ends the job, so never guess. Give one step in each reply, exactly as the machine's
procedure writes it, and wait to be asked for the next. Do not repeat a step, skip one, or borrow
one from another machine. Add no greeting and no explanation: the controller reads only the step."""
_PROCEDURE = """To service the {machine}, reply with these steps, one at a time:
{steps}"""


class ProcedureEnvironment:
    """Asks for one step at a time, and ends at the first wrong one."""

    def reset(self, task: Task) -> Step:
        self._procedure: list[str] = task.data["procedure"]
        self._done = 0
        return Step(reply_start="Step 1:")

    def step(self, action: str) -> Step:
        if re.findall(r"[a-z]+", action.lower()) != ["step", self._procedure[self._done]]:
            return Step(done=True)
        self._done += 1
        if self._done == len(self._procedure):
            return Step(reward=1.0, done=True, success=True)
        return Step("Next.", reply_start=f"Step {self._done + 1}:")


def demo_problem(seed: int = 0) -> Problem:
    """Five machines and a general skill. No wording is in two of the three sets of tasks."""
    dice = Random(seed)
    procedures = {machine: dice.sample(_ACTIONS, _STEPS) for machine in dice.sample(_MACHINES, 5)}
    wordings = dice.sample(_WORDINGS, len(_WORDINGS))

    def tasks(some: list[str]) -> list[Task]:
        return [
            Task(instruction=w.format(name), skills=(f"plant/{name}",), data={"procedure": steps})
            for w in some
            for name, steps in procedures.items()
        ]

    skills = [_skill(machine, steps) for machine, steps in procedures.items()]
    return Problem(
        ProcedureEnvironment,
        skills=[Skill(id="plant/general", name="general", body=_GENERAL), *skills],
        train=tasks(wordings[12:]),
        validation=tasks(wordings[:4]),
        test=tasks(wordings[4:12]),
    )


def demo_config(**changes: Any) -> Skill0Config:
    """Settings sized for two CPU cores."""
    settings = {
        "updates": 42,
        "tasks_per_update": 5,
        "validate_every": 7,
        "max_new_tokens": 4,
        "stop": ("\n",),
        "temperature": 0.7,
        "learning_rate": 2e-3,
        "cooldown": 0.67,
    }
    return Skill0Config(**(settings | changes))


def _skill(machine: str, steps: list[str]) -> Skill:
    written = "\n".join(f"Step {number}: {action}" for number, action in enumerate(steps, 1))
    body = _PROCEDURE.format(machine=machine, steps=written)
    return Skill(id=f"plant/{machine}", name=machine, body=body)
