"""Trace files: one a run, only ever appended to, and private to the user."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from langchain_dsr.errors import DSRError
from langchain_dsr.traces.schema import Record

MAX_LINE_BYTES = 32_000_000

PathLike = str | os.PathLike[str]


def run_file(folder: Path, run_id: str) -> Path:
    """Where a run is recorded."""
    if not re.fullmatch(r"\w[\w.-]{0,127}", run_id):
        raise DSRError(f"{run_id!r} is not a run id. `dsr traces list` shows them.")
    return folder / f"{run_id}.jsonl"


def append(file: Path, record: Record, clean: Callable[[Any], Any] = lambda data: data) -> None:
    """Add a line with one write, so that writers in other processes cannot interleave with it."""
    data = clean(record.model_dump(mode="json", exclude_none=True, fallback=str))
    line = json.dumps(data, separators=(",", ":")).encode() + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise DSRError(f"A record of {len(line):,} bytes is over the limit of {MAX_LINE_BYTES:,}.")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(file, "ab+", buffering=0, opener=_open_private) as stream:
        if size := stream.seek(0, os.SEEK_END):
            stream.seek(size - 1)
            if stream.read(1) != b"\n":  # a killed writer tore its line: do not join it
                line = b"\n" + line
        if stream.write(line) < len(line):
            raise OSError(f"the disk that holds {file} is full")


def lines(file: Path) -> Iterator[tuple[int, bytes | None]]:
    """Yield each line that is not blank with its number, or None for one past the limit.

    Bytes, not text: a line torn inside a character must not cost the lines after it.
    """
    with file.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(1 << 20)
                yield number, None
            elif line.strip():
                yield number, line


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
