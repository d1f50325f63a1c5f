"""The one error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class DSRError(ValueError):
    """Something the caller can fix. The message names the cause and the fix."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for a mistyped name, or "" when nothing is close."""
    close = get_close_matches(wrong, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def first_line(error: BaseException) -> str:
    """Another library's message, cut to fit into one of ours."""
    return str(error).strip().partition("\n")[0][:300].rstrip(".")
