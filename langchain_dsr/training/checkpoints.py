"""Checkpoints that are either whole or not there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from langchain_dsr.agent.manifest import MANIFEST_FILE, SkillManifest
from langchain_dsr.errors import DSRError, cause_of
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.distillation import Memory
from langchain_dsr.training.validation import Evaluation

STATE_FILE = "training-state.json"
_PREFIX = "checkpoint-"
_UNFINISHED = ".unfinished"


class RunState(BaseModel):
    """With the weights and the optimizer, all that a run needs to go on.

    There is no generator to save: each draw is seeded by the step that it belongs to.

    Attributes:
        data: A hash of the tasks and skills.
        step: Counts the steps of the warm start and then the updates.
        history: The metrics of each step so far.
        memory: It quotes conversations, so the last checkpoint, which is passed around, has none.
    """

    version: Literal[1] = 1
    model: str
    config: Skill0Config
    data: str
    step: int = 0
    before: Evaluation
    validation: Evaluation
    history: list[dict[str, Any]] = []
    memory: Memory = Memory({})

    @classmethod
    def load(cls, checkpoint: Path) -> Self:
        """Read a checkpoint's state, and refuse one whose weights are missing or cut short."""
        try:
            state = cls.model_validate_json((checkpoint / STATE_FILE).read_text("utf-8-sig"))
            weights = "adapter_model.safetensors" if state.config.lora_rank else "config.json"
            (checkpoint / weights).stat()  # or peft would look for a pickle, and then on the Hub
            for file in checkpoint.glob("*.safetensors"):
                safe_open(file, "pt")
        except (OSError, UnicodeDecodeError, ValidationError, SafetensorError) as error:
            raise DSRError(
                f"The checkpoint {checkpoint} is damaged or from a later release "
                f"({cause_of(error)}). Restore it, upgrade langchain-dsr, or train into another "
                "folder."
            ) from error
        return state


@contextmanager
def claimed(run: Path) -> Iterator[None]:
    """Make the run's folder, as private as traces are, and keep other trainers out of it."""
    try:
        run.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = FileLock(run / ".lock").acquire(blocking=False)
    except Timeout:
        raise DSRError(f"Another trainer is using {run}. Wait, or use another folder.") from None
    except OSError as error:
        raise DSRError(f"{run} cannot hold a run: {error.strerror}. Use another folder.") from error
    with held:
        yield


def latest_checkpoint(run: Path) -> Path | None:
    """The newest checkpoint in a run's folder."""
    return max(_checkpoints(run), default=None)


@contextmanager
def new_checkpoint(run: Path, state: RunState, manifest: SkillManifest) -> Iterator[Path]:
    """Yield a folder for the weights. It replaces the last checkpoint once it is all on disk."""
    draft, checkpoint = run / _UNFINISHED, run / f"{_PREFIX}{state.step:06d}"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        yield draft
        (draft / STATE_FILE).write_text(state.model_dump_json(), "utf-8")
        manifest.save(draft)
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        # The run's own copy of the manifest must never speak for other weights than the newest.
        (run / MANIFEST_FILE).unlink(missing_ok=True)
        draft.rename(checkpoint)
        settle(run, manifest)
    except (OSError, SafetensorError) as error:
        raise DSRError(
            f"A checkpoint could not be written to {run}: {error}. The last one is intact. "
            "Make room and run again."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def settle(run: Path, manifest: SkillManifest) -> None:
    """Publish the newest checkpoint's manifest, and delete the older checkpoints."""
    manifest.save(run)
    for older in _checkpoints(run)[:-1]:
        shutil.rmtree(older)


def _checkpoints(run: Path) -> list[Path]:
    return sorted(run.glob(_PREFIX + "[0-9]" * 6))
