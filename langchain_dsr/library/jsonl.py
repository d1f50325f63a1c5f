"""Read JSON Lines, plain or gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from langchain_dsr.errors import DSRError

MAX_LINE = 8_000_000


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise DSRError(f"line {number} is over {MAX_LINE:,} characters; shorten it")
                if line.strip():
                    yield number, line
    except UnicodeDecodeError as error:
        raise DSRError("the file is not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise DSRError(f"the file cannot be read: {error}") from error
