"""Turn one markdown text into a skill."""

import re
from typing import Any

from langchain_dsr.errors import DSRError
from langchain_dsr.library.front_matter import read_front_matter
from langchain_dsr.library.skill import Skill

MAX_DESCRIPTION = 1024

_NOT_PROSE = re.compile(r"^(?:```.*?^```|#[^\n]*|[-=*_ ]{3,}$|<[^\n]*>$)", re.DOTALL | re.MULTILINE)
_TOOL = re.compile(r"[^\s,(]+(?:\([^)]*\))?")


def parse_skill(
    text: str, *, id: str, source: str = "", default_name: str = ""
) -> tuple[Skill, list[str]]:
    """Return the skill and the repairs that reading it took. The id's end names a nameless one.

    Raises:
        DSRError: The text holds no skill, or passes a limit.
    """
    if not text.strip():
        raise DSRError("the file is empty")
    fields, start, repairs = read_front_matter(text)
    body = text[start:]

    name = _one_line(fields.pop("name", ""))
    if not name:
        name = default_name or id.rpartition("/")[2]
        repairs.append("no name; the path gives it")
    description = _one_line(fields.pop("description", ""))
    if not description:
        description = first_paragraph(body)
        repairs.append("no description; the first paragraph gives it")

    fields = flat_metadata(fields)
    tools = _take(fields, "allowed-tools")
    routed = is_routed(fields)
    skill = Skill(
        id=id,
        name=name,
        description=description,
        header=text[:start],
        body=body,
        source=source,
        metadata=fields,
        allowed_tools=tuple(_TOOL.findall(_one_line(tools))),
        routed=routed,
    )
    return skill, repairs


def is_routed(fields: dict[str, Any]) -> bool:
    """Take `disable-model-invocation` out of the fields, and say whether it was off."""
    value = str(_take(fields, "disable-model-invocation"))
    return value.strip().lower() not in ("true", "yes", "on", "1")


def first_paragraph(body: str) -> str:
    """The opening prose, which stands in for a missing description."""
    prose = _NOT_PROSE.sub("", body[:8000].replace("\r\n", "\n")).strip() or body.lstrip("# \n")
    return _one_line(prose.partition("\n\n")[0])[:MAX_DESCRIPTION]


def flat_metadata(fields: dict[str, Any]) -> dict[str, Any]:
    """People put `tags` and the like both under `metadata` and beside it."""
    if isinstance(fields.get("metadata"), dict):
        nested = fields.pop("metadata")
        fields = {key.lower(): value for key, value in nested.items()} | fields
    if isinstance(fields.get("tags"), str):
        fields["tags"] = [tag.strip() for tag in fields["tags"].split(",") if tag.strip()]
    return fields


def _take(fields: dict[str, Any], key: str) -> Any:
    """Remove a key's value, whether the key was written with dashes or underscores."""
    return fields.pop(key, fields.pop(key.replace("-", "_"), ""))


def _one_line(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key}: {_one_line(item)}" for key, item in value.items()]
    if isinstance(value, list):
        value = " ".join(map(_one_line, value))
    return " ".join(value.split())
