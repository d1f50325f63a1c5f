"""Turn a record (a pool's line, a LangChain document) into a skill."""

from typing import Any

from pydantic_core import from_json, to_jsonable_python

from langchain_dsr.errors import DSRError
from langchain_dsr.library.markdown import flat_metadata, is_routed, parse_skill
from langchain_dsr.library.skill import Skill


def parse_object(line: str) -> dict[str, Any]:
    """Parse one JSON object, with its keys in lower case."""
    try:
        record = from_json(line.strip().removesuffix(","))
    except ValueError as error:
        cause = str(error).replace(" line 1 ", " ")  # the caller knows which line it is
        raise DSRError(f"not valid JSON ({cause}); write one object a line") from error
    if not isinstance(record, dict):
        raise DSRError("not a JSON object; write one object a line")
    return {key.strip().lower(): value for key, value in record.items()}


def parse_pool_line(line: str, source: str) -> Skill:
    """Read `skill_id` or `id`, `body`, `text` or `content`, and keep the rest as metadata."""
    record = parse_object(line)
    id_ = record.pop("skill_id" if "skill_id" in record else "id", None)
    text = record.pop("body", None) or record.pop("text", None) or record.pop("content", None)
    text = text or record.get("description") or record.get("name")
    if id_ is None or not isinstance(text, str):
        raise DSRError("not a skill; give it `skill_id` (or `id`) and `body` (or `text`)")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")  # as a file would be read
    return skill_from_text(text, str(id_), flat_metadata(record) | {"source": source})


def skill_from_text(text: str, id_: str, metadata: dict[str, Any], default_name: str = "") -> Skill:
    """Make a skill whose markdown is `text`. The given metadata wins over its front matter."""
    given = to_jsonable_python(metadata, fallback=str, bytes_mode="base64")
    own = {key: given.pop(key, None) for key in ("name", "description", "source")}
    text = text.encode(errors="replace").decode()  # a lone surrogate cannot be stored
    skill, _ = parse_skill(text, id=id_, default_name=default_name)
    update: dict[str, Any] = {key: str(value).strip() for key, value in own.items() if value}
    update["routed"] = is_routed(given) and skill.routed
    return skill.model_copy(update=update | {"metadata": skill.metadata | given})
