"""Read recorded runs back, and attach rewards to them."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from langchain_dsr.errors import DSRError
from langchain_dsr.traces import log
from langchain_dsr.traces.schema import (
    VERSION,
    AnyRecord,
    ModelCall,
    Reward,
    RunEnd,
    RunStart,
    ToolResult,
    Trace,
)

logger = logging.getLogger(__name__)

_RECORD: TypeAdapter[AnyRecord] = TypeAdapter(AnyRecord)


def read_traces(path: log.PathLike) -> list[Trace]:
    """Every run in a folder or a file, oldest first. A damaged line is logged and passed over."""
    return sorted(iter_traces(path), key=lambda trace: (trace.started, trace.run_id))


def iter_traces(path: log.PathLike) -> Iterator[Trace]:
    """The same runs, holding only one file in memory at a time."""
    for file in _files(path):
        yield from _read_file(file)


def find_trace(path: log.PathLike, run_id: str | UUID) -> Trace:
    """The run with this id, or with the only id that holds this part of one."""
    return _find(path, str(run_id))[1]


def add_reward(path: log.PathLike, run_id: str | UUID, reward: float) -> None:
    """Attach a reward to a run, from any process, at any time. From 0.5 up it is a success."""
    file, trace = _find(path, str(run_id))
    try:
        log.append(file, Reward(run_id=trace.run_id, reward=reward))
    except ValidationError as error:
        raise DSRError(f"A reward is a finite number, not {reward!r}.") from error
    except OSError as error:
        raise DSRError(f"The reward cannot be written to {file}: {error}") from error


def assemble(records: Iterable[AnyRecord]) -> list[Trace]:
    """Add records up to runs."""
    traces: dict[str, Trace] = {}
    calls: dict[str, dict[int, ModelCall]] = defaultdict(dict)
    for record in records:
        if record.run_id not in traces:
            traces[record.run_id] = Trace(run_id=record.run_id, started=record.time)
        trace = traces[record.run_id]
        match record:
            case RunStart():  # a run id that is used again goes on where it stopped
                trace.task = trace.task or record.task
                trace.thread_id, trace.tags = record.thread_id, record.tags
                trace.outcome = "unfinished"
            case ModelCall():
                trace.calls.append(record)
                calls[record.run_id][record.step] = record
            case ToolResult() if call := calls[record.run_id].get(record.step):
                call.tool_results.append(record.message)
            case RunEnd():
                trace.outcome, trace.output = record.outcome, record.output
                trace.error = record.error
            case Reward():
                trace.reward = record.reward
    for trace in traces.values():
        trace.calls.sort(key=lambda call: (call.time, call.step))
        trace.task = trace.task or _request_in(trace.calls)
    return list(traces.values())


def _request_in(calls: list[ModelCall]) -> str:
    """The task of a resumed run, whose input has none."""
    prompt = next((call.messages for call in calls if not (call.agent or call.purpose)), [])
    return next((message.content for message in reversed(prompt) if message.role == "user"), "")


def _files(given: log.PathLike) -> list[Path]:
    path = Path(given).expanduser()
    if not path.exists():
        raise DSRError(f"There are no traces at {path}. Pass the folder given to TraceRecorder.")
    return (
        sorted(file for file in path.rglob("*.jsonl") if file.is_file())
        if path.is_dir()
        else [path]
    )


def _find(path: log.PathLike, run_id: str) -> tuple[Path, Trace]:
    own = log.run_file(Path(path).expanduser(), run_id)
    files = [own] if own.is_file() else _files(path)
    # Files that were joined or renamed no longer say which runs they hold.
    likely = [file for file in files if run_id in file.stem] or files
    found = [(file, run) for file in likely for run in _read_file(file, run_id)]
    found = [(file, run) for file, run in found if run.run_id == run_id] or found
    if len(found) != 1:
        problem = f"{len(found)} runs match" if found else "No run matches"
        raise DSRError(f"{problem} {run_id!r} in {path}. `dsr traces list` shows the whole ids.")
    return found[0]


def _read_file(file: Path, part: str = "") -> list[Trace]:
    """The runs whose id holds `part`."""
    try:
        return [run for run in assemble(_records(file, part)) if part in run.run_id]
    except OSError as error:
        raise DSRError(f"The trace file {file} cannot be read: {error.strerror}.") from error


def _records(file: Path, part: str) -> Iterator[AnyRecord]:
    skipped, wanted = [], json.dumps(part)[1:-1].encode()
    for number, line in log.lines(file):
        try:
            if line is None or wanted in line:
                yield _parse(line)
        except DSRError as error:
            raise DSRError(f"{file}:{number} {error}") from None
        except ValueError as error:
            skipped.append(f"line {number} {error}")
    if skipped:
        more = f", and {len(skipped) - 1} more" if skipped[1:] else ""
        logger.warning("Passed over in %s: %s%s", file, skipped[0], more)


def _parse(line: bytes | None) -> AnyRecord:
    """Raise ValueError for a line to pass over, and DSRError for one that must stop the reading."""
    if line is None:
        raise ValueError(f"is over {log.MAX_LINE_BYTES:,} bytes")
    try:
        data = json.loads(line.decode("utf-8-sig").rstrip("\r\n ,"))
    except (ValueError, RecursionError):
        raise ValueError("is torn, or is not JSON in UTF-8") from None
    data = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    version = data.get("version") if "run_id" in data else None
    if isinstance(version, int) and version > VERSION:
        raise DSRError(f"is in trace format {version}, not {VERSION}. Upgrade langchain-dsr.")
    try:
        return _RECORD.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:])) or "kind"
        raise ValueError(f"is not a trace record (see its {field!r})") from None
