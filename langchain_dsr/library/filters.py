"""Metadata filters, in the syntax that Chroma users know."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langchain_dsr.errors import DSRError, suggest

Filter = Mapping[str, Any]
Test = Callable[[Mapping[str, Any]], bool]

_ORDER = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_WANTS_MATCH = {"$eq": True, "$in": True, "$contains": True, "$ne": False, "$nin": False}


def compile_filter(filter: Filter | None) -> Test:
    """Turn a filter into a test of `Skill.fields`. Every key must hold."""
    if not isinstance(filter, Mapping | None):
        raise DSRError(f"A filter is a dict such as {{'tags': 'finance'}}, not {filter!r}.")
    tests = [_clause(key, value) for key, value in (filter or {}).items()]
    return lambda fields: all(test(fields) for test in tests)


def _clause(key: str, condition: Any) -> Test:
    if key in ("$and", "$or"):
        if not isinstance(condition, list | tuple):
            raise DSRError(f"{key} takes a list of filters, not {condition!r}.")
        tests = [compile_filter(part) for part in condition]
        combine = all if key == "$and" else any
        return lambda fields: combine(test(fields) for test in tests)
    if not isinstance(key, str) or key.startswith("$") or condition == {}:
        raise DSRError(f"Cannot filter on {key!r}: {condition!r}. Use field: value, $and or $or.")
    pairs = condition.items() if isinstance(condition, Mapping) else [("$eq", condition)]
    checks = [_check(name, operand) for name, operand in pairs]
    # Front matter keys are stored in lower case; a document's keep theirs.
    lower = key.lower()
    return lambda fields: all(check(fields.get(key, fields.get(lower))) for check in checks)


def _check(name: str, operand: Any) -> Callable[[Any], bool]:
    if name in _WANTS_MATCH:
        wanted = _spellings(operand)
        return lambda value: wanted.isdisjoint(_spellings(value)) != _WANTS_MATCH[name]
    if name not in _ORDER:
        known = [*_WANTS_MATCH, *_ORDER]
        raise DSRError(
            f"Unknown filter operator {name!r}.{suggest(name, known)} Use {', '.join(known)}."
        )
    if not isinstance(operand, int | float):
        raise DSRError(f"{name} takes a number, not {operand!r}.")

    def compare(value: Any) -> bool:
        try:
            return bool(_ORDER[name](float(value), operand))
        except (TypeError, ValueError):
            return False

    return compare


def _spellings(value: Any) -> set[str | None]:
    """Values compare as text, because front matter is text: `2` finds `version: 2`."""
    items = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return {None if item is None else _spelling(item) for item in items}


def _spelling(value: Any) -> str:
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text.lower() if text.lower() in ("true", "false") else text
