"""The page that maps the papers to the code names only what is there."""

import pkgutil
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "papers.md"


def test_each_function_on_the_page_exists():
    tables = re.findall(r"\| Function \|\n.*\n((?:\|.*\n)+)", PAGE.read_text("utf-8"))
    cells = [row.split("|")[-2] for table in tables for row in table.splitlines()]
    assert len(tables) == 3
    for cell in cells:
        names = re.findall(r"`(.+?)`", cell)
        assert names
        assert all(pkgutil.resolve_name(f"langchain_dsr.{name}") for name in names)
