"""A dataset on disk."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_dsr.errors import DSRError, cause_of
from langchain_dsr.traces import read_traces
from langchain_dsr.training.dataset.records import Dataset, Run
from langchain_dsr.training.dataset.split import build_dataset

INDEX_FILE = "dataset.json"
_SIDES = ("train", "validation")
_FILES = (*(f"{kind}{side}.jsonl" for kind in ("", "chat-") for side in _SIDES), INDEX_FILE)


def export_traces(
    traces: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    validation: float = 0.2,
    seed: int = 0,
) -> Dataset:
    """Write tasks, skill groups and a split for `dsr train`, and chat JSONL for TRL.

    Args:
        out: A new folder, or an earlier export to replace.
        validation: The share of each skill's tasks to hold back.
    """
    folder = Path(out).expanduser().resolve()
    if folder.is_relative_to(Path(traces).expanduser().resolve()):
        raise DSRError(f"{out} is inside {traces}, and would be read as traces. Export elsewhere.")
    if not _is_export(folder) and (taken := [n for n in _FILES if (folder / n).exists()]):
        raise DSRError(f"{folder / taken[0]} is not from an export. Use another folder.")
    dataset = build_dataset(read_traces(traces), validation, seed)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            _write(dataset, Path(scratch))
            for name in _FILES:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise DSRError(f"The export cannot be written to {out}: {error.strerror}.") from error
    return dataset


def load_dataset(path: str | os.PathLike[str], seed: int = 0) -> Dataset:
    """Read an export, or split a folder of traces as `export_traces` would."""
    folder = Path(path).expanduser()
    if not (folder / INDEX_FILE).is_file():
        return build_dataset(read_traces(folder), seed=seed)
    place: object = folder / INDEX_FILE
    try:
        dataset = _read_index(folder)
        for side in _SIDES:
            place = file = folder / f"{side}.jsonl"
            # No limit on a line: that of a long run holds its history once for each decision.
            with file.open(encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, 1):
                    place = f"{file}:{number}"
                    if line.strip():
                        getattr(dataset, side).append(Run.model_validate_json(line))
    except (OSError, ValueError) as error:
        raise DSRError(
            f"{place} cannot be read ({cause_of(error)}). Run `dsr traces export` again."
        ) from error
    return dataset


def _read_index(folder: Path) -> Dataset:
    return Dataset.model_validate_json((folder / INDEX_FILE).read_text("utf-8-sig"))


def _is_export(folder: Path) -> bool:
    try:
        _read_index(folder)
    except (OSError, ValueError):
        return False
    return True


def _write(dataset: Dataset, folder: Path) -> None:
    for side in _SIDES:
        runs: list[Run] = getattr(dataset, side)
        _write_rows(folder / f"{side}.jsonl", (run.model_dump() for run in runs))
        chats = (decision.to_chat() for run in runs for decision in run.decisions)
        _write_rows(folder / f"chat-{side}.jsonl", chats)
    index = dataset.model_dump(exclude=set(_SIDES), exclude_defaults=True)
    index = {"version": dataset.version, "groups": dataset.groups, **index}
    _write_rows(folder / INDEX_FILE, [index], indent=2)


def _write_rows(file: Path, rows: Iterable[Any], indent: int | None = None) -> None:
    file.touch(mode=0o600)  # as private as the traces
    with file.open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(row, ensure_ascii=False, indent=indent) + "\n" for row in rows)
