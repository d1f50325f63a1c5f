"""The Python blocks of each page run as written, in order, in an empty folder."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?<!<!-- no-run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "skills", tmp_path / "skills")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), names)
    assert names.keys() > {"__name__", "__builtins__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_swapping_the_retriever_finds_the_second_need(capsys):
    runpy.run_path(str(ROOT / "examples/swap_retriever.py"))
    before, after = capsys.readouterr().out.splitlines()
    assert "commit" not in before
    assert "commit" in after
