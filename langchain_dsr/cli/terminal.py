"""Write to the terminal. A skill's or user's text never reaches it as escape codes or markup."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

# Wider than any terminal: lines that the terminal wraps can still be searched and copied.
console = Console(markup=False, highlight=False, emoji=False, width=1000)

# Control characters but for tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """The text without the characters that a terminal would act on."""
    return _UNPRINTABLE.sub("", str(text))


def say(text: object) -> None:
    """Print a line."""
    console.print(printable(text), soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A plain table for `console.print`."""
    result = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        result.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def print_json(value: Any) -> None:
    """Print JSON in ASCII, in which every control character is an escape."""
    print(json.dumps(value, indent=2))
