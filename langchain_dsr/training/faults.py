"""Why a stored file would not load, in a few words."""

from pydantic import ValidationError


def cause_of(error: Exception) -> str:
    """Names the field, where a file's content is at fault."""
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    return str(error)
