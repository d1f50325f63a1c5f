"""The Python blocks of each page run as written, in order, in a folder with only `skills/`.

A block after `<!-- no-run -->` needs something of the reader's, and runs with a stand-in for it.
"""

import os
import re
import runpy
import shutil
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel

from langchain_dsr import Skill0Config, Skill0Trainer
from langchain_dsr.traces import read_traces

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?<!<!-- no-run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
NO_RUN = re.compile(r"<!-- no-run -->\n```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Scripted(FakeListChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page's blocks with these names defined and these texts swapped; return the names."""
    shutil.copytree(ROOT / "skills", tmp_path / "skills")
    monkeypatch.chdir(tmp_path)

    def run(page, blocks=BLOCK, swaps=(), **names):
        for block in blocks.findall((ROOT / page).read_text("utf-8")):
            for old, new in dict(swaps).items():
                block = block.replace(old, new)
            exec(compile(block, str(page), "exec"), names)
        return names

    return run


@pytest.fixture
def toys(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/training")
    import training_toys

    return training_toys


def test_the_readme_routes_loads_and_records(run):
    names = run("README.md", model=Scripted(responses=["See chart.png."]), tools=[])
    assert {"clean-csv", "plot-charts"} <= {document.id for document in names["docs"]}
    (trace,) = read_traces("traces/")
    assert trace.success
    assert "plot-charts" in [skill.id for skill in trace.skills]


@pytest.mark.parametrize(
    "page", [p for p in PAGES[1:] if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_code_runs(run, page):
    assert run(page, __name__="__main__").keys() > {"__name__", "__builtins__"}


def test_the_causal_reranker_with_random_weights(run, tmp_path):
    from benchmarks.reranker_speed import save_random_qwen3

    swaps = {"pipizhao/SkillRouter-Reranker-0.6B": save_random_qwen3(tmp_path / "q", "tiny", [])}
    assert len(run("docs/gpu-reranker.md", NO_RUN, swaps)["reranker"].score([("a", "b")])) == 1


def test_a_trained_model_goes_back_into_service(run, toys, bundled, tmp_path):
    model, config = toys.save_model(tmp_path / "tiny"), toys.toy_config(updates=1)
    Skill0Trainer(model, toys.toy_problem(), "run/", config).train()
    agent = run("docs/training.md", NO_RUN, retriever=bundled, tools=[])["agent"]
    assert agent.invoke({"messages": "Hello!"})["messages"][-1].type == "ai"


@pytest.mark.skipif(not os.environ.get("DSR_SLOW_TESTS"), reason="makes eight games")
def test_textworld_with_a_random_model(run, toys, tmp_path):
    swaps = {
        "HuggingFaceTB/SmolLM2-360M-Instruct": toys.save_model(
            tmp_path / "tiny",
            toys.LlamaConfig(**toys.SIZES | {"max_position_embeddings": 32_000}),
        ),
        "train=8, validation=4": "train=1, validation=1",
        "max_steps=15": "max_steps=2, updates=1, group_size=2",
    }
    trainer = {"Skill0Config": Skill0Config, "Skill0Trainer": Skill0Trainer}
    run("docs/environments.md", NO_RUN, swaps, **trainer)
    assert Path("textworld/report.json").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[^)#]+\.md)", PAGES[0].read_text("utf-8")))
    assert listed == {f"docs/{page.name}" for page in PAGES[1:]}


def test_swapping_the_retriever_finds_the_second_need(capsys):
    runpy.run_path(str(ROOT / "examples/swap_retriever.py"))
    before, after = capsys.readouterr().out.splitlines()
    assert "commit" not in before
    assert "commit" in after
