"""Read front matter as its author meant it, which is not always as YAML would."""

import re
import textwrap
from typing import Any

import yaml

from langchain_dsr.errors import DSRError

MAX_CHARACTERS = 64_000
MAX_DEPTH = 16
MAX_ALIASES = 12

# The base loader keeps every scalar as text, so 1.10, 404 and 2025-02-30 survive.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FENCED = re.compile(
    r"[\s\ufeff]*---+[ \t\r]*\n(.*?)^(?:---+|\.\.\.)[ \t\r]*$[\r\n]*", re.DOTALL | re.MULTILINE
)
_UNCLOSED = re.compile(r"[\s\ufeff]*---+[ \t\r]*\n((?:[^\r\n]+\r?\n?)+)[\r\n]*")
_ENTRY = re.compile(r"^([\w][\w-]*)[ \t]*[:：]", re.MULTILINE)


def read_front_matter(text: str) -> tuple[dict[str, Any], int, list[str]]:
    """Return the fields under lower-case keys, where the body starts, and the repairs made."""
    repairs: list[str] = []
    block = _FENCED.match(text)
    if not block and (block := _UNCLOSED.match(text)):
        repairs.append("the front matter has no closing ---; it ends at the first blank line")
    if not block:
        return {}, 0, []
    source = textwrap.dedent(block[1].replace("\r\n", "\n"))
    if len(source) > MAX_CHARACTERS:
        raise DSRError(f"the front matter is over {MAX_CHARACTERS:,} characters; shorten it")

    entries = _entries(source)
    fields = _load(source)
    if not isinstance(fields, dict):
        if not entries and source.strip():
            return {}, 0, []  # prose under a horizontal rule
        fields = {key: _load_entry(key, raw) for key, raw in entries.items()}
        if fields:
            repairs.append("the front matter is not valid YAML; each key was read on its own")

    for key, raw in entries.items():
        if key.lower() == "description" and _loses_text(raw, fields.get(key)):
            fields[key] = " ".join(line for line in raw.split("\n") if not line.startswith("#"))
            repairs.append("YAML would misread the description; it was read as plain text")
    return {key.lower(): value for key, value in fields.items()}, block.end(), repairs


def _entries(source: str) -> dict[str, str]:
    """Each top-level key with the raw text up to the next one."""
    pieces = _ENTRY.split(source)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def _loses_text(raw: str, value: Any) -> bool:
    """Whether YAML took unquoted prose for a comment, a tag, an anchor or a collection."""
    line = raw.strip().partition("\n")[0]
    if not line or line[0] in "\"'|>*" or line.startswith("- "):
        return False
    return not isinstance(value, str) or " #" in line or line[0] in "!&"


def _load_entry(key: str, raw: str) -> Any:
    entry = _load(f"{key}: {raw.expandtabs(2)}")
    if isinstance(entry, dict) and len(entry) == 1:
        return entry[key]
    first, _, rest = raw.partition("\n")
    nested = _entries(textwrap.dedent(rest))
    if nested and not first.strip() and key.lower() != "description":
        # One bad line must not cost a mapping its other keys: a filter may rest on them.
        return {name: _load_entry(name, value) for name, value in nested.items()}
    text = " ".join(raw.split())
    quoted = re.fullmatch(r"""(["'])(.*)\1""", text)
    return quoted[2] if quoted else re.sub(r"^[|>][+-]? ", "", text)


def _load(source: str) -> Any:
    """Parse YAML within the limits; None when it is not YAML."""
    depth = aliases = 0
    try:
        for event in yaml.parse(source, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > MAX_DEPTH:
                raise DSRError(f"the front matter nests over {MAX_DEPTH} levels; flatten it")
            if aliases > MAX_ALIASES:
                raise DSRError(f"the front matter has over {MAX_ALIASES} aliases; write them out")
        return yaml.load(source, _LOADER)
    except yaml.YAMLError:
        return None
