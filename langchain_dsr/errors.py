"""The one error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic_core import ValidationError


class DSRError(ValueError):
    """Something the caller can fix. The message names the cause and the fix."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for a mistyped name, or "" when nothing is close."""
    close = get_close_matches(wrong, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def first_line(error: BaseException) -> str:
    """Another library's message, cut to fit into one of ours."""
    return str(error).strip().partition("\n")[0][:300].rstrip(".")


def cause_of(error: Exception) -> str:
    """Why a file would not load, in a few words that name the field at fault."""
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    return str(error)
