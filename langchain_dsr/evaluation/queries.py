"""Read labelled queries: our JSONL, and SkillRouter's tasks.jsonl with its relevance.json."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from langchain_dsr.errors import DSRError
from langchain_dsr.library.jsonl import numbered_lines
from langchain_dsr.library.records import parse_object


class Query(BaseModel):
    """A request with the ids of the skills that it needs.

    Attributes:
        grades: Graded relevance for nDCG. Without any, each gold skill has grade 1.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    query: str = Field(min_length=1)
    gold: Annotated[
        frozenset[str],
        BeforeValidator(lambda gold: [gold] if isinstance(gold, str | int) else gold),
        Field(min_length=1),
    ]
    grades: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}


def load_queries(path: str | os.PathLike[str]) -> list[Query]:
    """Read a file of queries, or a folder that holds SkillRouter's two files."""
    file = Path(path) / "tasks.jsonl" if Path(path).is_dir() else Path(path)
    queries: dict[str, Query] = {}
    labels = None
    where = str(file)
    try:
        for number, line in list(numbered_lines(file)):
            where = f"{file}, line {number}"
            record = {"id": f"line-{number}"} | parse_object(line)
            if "instruction_text" in record:
                labels = labels or _labels(file.with_name("relevance.json"))
                record = _from_skill_router(record, labels)
            if record:
                query = Query.model_validate(record)
                if queries.setdefault(query.id, query) is not query:
                    raise DSRError(f"the id {query.id!r} is used twice; give each query its own")
    except ValidationError as error:
        problem = error.errors()[0]
        raise DSRError(
            f"{where}: `{problem['loc'][0]}`: {problem['msg']}. "
            'Write {"id": "q1", "query": "...", "gold": ["skill-id"]}.'
        ) from error
    except DSRError as error:
        raise DSRError(f"{where}: {error}.") from error
    if not queries:
        raise DSRError(f"{file} holds no labelled queries. Write one JSON object a line.")
    return list(queries.values())


def _labels(file: Path) -> dict[str, Any]:
    try:
        return TypeAdapter(dict[str, Any]).validate_json(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DSRError(f"its labels, {file}, must be there as one UTF-8 JSON object") from error


def _from_skill_router(task: dict[str, Any], labels: dict[str, Any]) -> dict[str, Any]:
    """The task as one of our queries, or nothing."""
    id_ = str(task.get("task_id"))
    label = labels.get(id_)
    if not isinstance(label, dict):
        raise DSRError(f"relevance.json has no entry for the task {id_!r}; add one")
    label = {key.lower(): value for key, value in label.items()}
    if label.get("task_type") == "generic_only":  # that benchmark does not score these
        return {}
    gold, grades = label.get("core_gt_ids"), label.get("relevance") or {}
    if not gold:
        raise DSRError(f"relevance.json has no `core_gt_ids` for the task {id_!r}; add them")
    return {"id": id_, "query": task["instruction_text"], "gold": gold, "grades": grades}
