"""What the package declares, and what it offers without its extras."""

import ast
import pydoc
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import langchain_dsr

ROOT = Path(__file__).parents[1]


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    lines = [*project["dependencies"], *extras["train"], *extras["textworld"]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    modules = {name for file in ROOT.glob("langchain_dsr/**/*.py") for name in imported(file)}
    owners = packages_distributions()
    assert [
        module
        for module in modules - sys.stdlib_module_names - {"langchain_dsr"}
        if declared.isdisjoint(map(canonicalize_name, owners[module]))
    ] == []


def test_help_and_import_star_need_no_extra(monkeypatch):
    for module in ("trainer", "serving"):  # as if they could not be imported
        monkeypatch.setitem(sys.modules, f"langchain_dsr.training.{module}", None)
    names = {}
    exec("from langchain_dsr import *", names)
    assert "DSRRetriever" in names
    assert "DSRRetriever" in pydoc.render_doc(langchain_dsr)
