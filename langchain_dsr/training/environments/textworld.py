"""Microsoft's TextWorld: generated text games, and skills written for four kinds of them."""

import os
import re
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import textworld
from textworld.challenges import CHALLENGES

from langchain_dsr.errors import DSRError
from langchain_dsr.library import load_library
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.problem import Problem
from langchain_dsr.training.tasks import Task

SKILLS = Path(__file__).parent / "skills"

# Each kind's skill, and the arguments with which `tw-make` would make such a game.
KINDS = {
    "navigate": "tw-coin_collector --level 3",
    "treasure": "tw-treasure_hunter --level 11",
    "cook": "tw-cooking --recipe 1 --take 1 --cook",
    "cut": "tw-cooking --recipe 1 --take 1 --cut",
}
_STATUS_LINE = re.compile(r"\n>\s*(?:-=.*)?$")


class TextWorldEnvironment:
    """Plays the game file at `task.data["game"]`. Winning earns 1.

    Only a command that the game lists reaches it, so the policy cannot `save` or `quit`.
    """

    _game: Any = None

    def reset(self, task: Task) -> Step:
        """Start the game, and describe the first room."""
        file = Path(task.data.get("game", ""))
        if not (file.is_file() and file.with_suffix(".json").is_file()):
            raise DSRError(
                'data["game"] must be a game made by tw-make, with its .json beside it, '
                f"not {str(file)!r}."
            )
        wanted = textworld.EnvInfos(admissible_commands=True, description=True, won=True)
        self._game = textworld.start(str(file), wanted)
        self._state = self._game.reset()
        return Step(self._observation(self._state.description))

    def step(self, action: str) -> Step:
        """Type the first line of the action."""
        typed = " ".join(action.partition("\n")[0].lower().strip(" >`\"'.").split())
        command = {c.lower(): c for c in self._state.admissible_commands}.get(typed)
        if command is None:
            return Step(self._observation("That is not one of the commands."), valid=False)
        self._state, _, done = self._game.step(command)
        won = bool(self._state.won)
        return Step(self._observation(self._state.feedback), float(won), done, won)

    def close(self) -> None:
        """Free the interpreter."""
        if self._game:
            self._game.close()

    def _observation(self, text: str) -> str:
        said = " ".join(_STATUS_LINE.sub("", text).split())
        return f"{said}\nReply with one command: {'; '.join(self._state.admissible_commands)}"


def textworld_problem(
    folder: str | os.PathLike[str], train: int = 8, validation: int = 4, seed: int = 0
) -> Problem:
    """Generate games, a few seconds each, or reuse those that are in the folder.

    Args:
        train: Games of each kind to learn from.
        validation: Other games of each kind, to validate on.
    """
    games = Path(folder).expanduser().resolve()

    def tasks(numbers: range) -> list[Task]:
        return [textworld_task(games, kind, 10_000 * seed + n) for n in numbers for kind in KINDS]

    return Problem(
        TextWorldEnvironment,
        load_library(SKILLS).skills,
        train=tasks(range(validation, validation + train)),
        validation=tasks(range(validation)),
    )


def textworld_task(folder: Path, kind: str, seed: int) -> Task:
    """The task of one generated game."""
    file = folder / f"{kind}-{seed}.z8"
    if not file.exists():
        challenge, *arguments = KINDS[kind].split()
        _, make, add_arguments = CHALLENGES[challenge]
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            options = textworld.GameOptions()
            options.seeds, options.path = seed, str(Path(scratch, file.name))
            game = make(vars(add_arguments(ArgumentParser()).parse_args(arguments)), options)
            made = Path(textworld.generator.compile_game(game, options))
            made.with_suffix(".json").replace(file.with_suffix(".json"))
            made.replace(file)
    objective = textworld.Game.load(str(file.with_suffix(".json"))).objective
    return Task(instruction=objective, skills=(f"textworld/{kind}",), data={"game": str(file)})
