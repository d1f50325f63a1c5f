"""The default preset with its real models."""

from pathlib import Path

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_tests.integration_tests import RetrieversIntegrationTests

from benchmarks.synthetic import write_skill
from langchain_dsr import DSRError, DSRRetriever, bundled_skills
from langchain_dsr.selection import Selector

TWO_NEEDS = "clean this CSV and chart revenue"


def ids(documents):
    return [document.id for document in documents]


class TestStandardSuite(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _parts(self, bundled):
        type(self).parts = {"index": bundled.index, "ranker": bundled.ranker}

    @pytest.fixture
    def retriever(self, bundled):
        return bundled

    @property
    def retriever_constructor(self):
        return DSRRetriever

    @property
    def retriever_constructor_params(self):
        return self.parts

    @property
    def retriever_query_example(self):
        return TWO_NEEDS


def test_both_needs_are_met_where_the_embedder_repeats_one(bundled):
    documents = bundled.invoke(TWO_NEEDS, k=2)
    assert "csv" in documents[0].id
    assert documents[1].id == "plot-charts"
    assert documents[1].page_content == (bundled_skills() / "plot-charts/SKILL.md").read_text()
    assert documents[1].metadata.keys() >= {"name", "description", "source", "score"}
    assert 1 == documents[0].metadata["score"] > documents[1].metadata["score"] > 0
    assert type(documents[1].metadata["score"]) is float


def test_three_needs_in_one_sentence_get_a_skill_each(bundled):
    found = ids(bundled.invoke("clean this CSV, chart revenue and write an Excel report", k=3))
    assert set(found) == {"clean-csv", "plot-charts", "excel-reports"}


@pytest.mark.parametrize("first", ["Clean the csv", "write a commit message"])
def test_a_second_step_comes_before_other_ways_to_do_the_first(bundled, first):
    assert "plot-charts" in ids(bundled.invoke(f"{first} and plot it", k=2))


def test_the_dpp_passes_over_copies(bundled, tmp_path):
    for copy in "abcd":
        write_skill(tmp_path, f"{copy}/clean", "Clean a CSV file.")
    write_skill(tmp_path, "dedupe", "Remove duplicate rows from a CSV.")
    models = {"embeddings": bundled.index.embeddings, "ranker": bundled.ranker}
    retriever = DSRRetriever.from_directory(tmp_path, k=2, **models)
    assert ids(retriever.invoke("clean a CSV file")) == ["a/clean", "dedupe"]
    verdict = retriever.explain("clean a CSV file", "b/clean").verdict
    assert (verdict.dropped_at, verdict.overlaps) == ("select", "a/clean")
    assert verdict.overlap == pytest.approx(1)
    retriever.selector = Selector("top-k")
    assert ids(retriever.invoke("clean a CSV file")) == ["a/clean", "b/clean"]


@pytest.mark.parametrize("stop", [". ", " "])
def test_a_need_late_in_a_long_task_is_met(bundled, stop):
    task = stop.join(f"Column {n} of the CSV export has stray spaces and blanks" for n in range(80))
    found = ids(bundled.invoke(f"{task}{stop}Finally write a Dockerfile for a small image.", k=5))
    assert "docker-images" in found
    assert any("csv" in id_ for id_ in found)


@pytest.mark.parametrize(
    ("query", "expected"), [("提取发票金额", "chinese"), ("оплатить счета", "ru")]
)
def test_other_scripts(bundled, tmp_path, query, expected):
    write_skill(tmp_path, "ru", "Оплата счетов поставщиков.")
    write_skill(tmp_path, "ru-other", "Обрезка роз зимой.")
    write_skill(tmp_path, "zh-other", "修剪玫瑰并清洁刀片。")
    models = {"embeddings": bundled.index.embeddings, "ranker": bundled.ranker}
    roots = [Path(__file__).parents[1] / "library/untidy", tmp_path]
    assert DSRRetriever.from_directory(roots, **models).invoke(query)[0].id == expected


def test_relevance_tells_a_task_from_small_talk(bundled):
    assert bundled.rank("thanks, that's great").relevance.max() < 0.5
    assert bundled.rank("how do I knit a sock").relevance.max() < 0.5
    ranking = bundled.rank("pull the tables out of this PDF")
    assert ids(ranking.take(ranking.relevance >= 0.5).skills)[0] == "pdf-table-extraction"


def test_a_manual_skill_is_found_only_by_name(bundled):
    assert "deploy-production" not in ids(bundled.invoke("deploy to production", k=99))
    assert bundled.get_skill("Deploy-Production").id == "deploy-production"
    with pytest.raises(DSRError, match="Did you mean 'git-bisect'"):
        bundled.get_skill("git-bisec")


def test_explain_names_the_stage(bundled):
    explained = bundled.explain(TWO_NEEDS, "plot-charts", k=2)
    assert explained.verdict.dropped_at is None
    assert [c.id for c in explained.candidates if c.selected] == ids(bundled.invoke(TWO_NEEDS, k=2))
    assert explained.candidates[1].part == "chart revenue"
    assert explained.candidates[1].scores.keys() >= {"embedding", "words", "reranker"}
    for skill, stage in [("regex", "retrieve"), ("deploy-production", "manual-only")]:
        assert bundled.explain(TWO_NEEDS, skill, k=2).verdict.dropped_at == stage
    assert bundled.explain("x", "regex", filter={"name": "none"}).verdict.dropped_at == "filter"


async def test_batches_share_passes_and_keep_callbacks(bundled, monkeypatch):
    class Ends(BaseCallbackHandler):
        def on_retriever_end(self, documents, **_):
            ended.append(documents[0].id)

    ended, passes, score = [], [], bundled.ranker.reranker.score
    queries, expected = ["bisect a regression", "write a regex"], ["git-bisect", "regex"]
    monkeypatch.setattr(bundled.ranker.reranker, "score", lambda p: passes.append(1) or score(p))
    found = bundled.batch(queries, {"callbacks": [Ends()]}, k=1)
    assert [one.id for (one,) in found] == sorted(ended) == expected
    assert [one.id for (one,) in await bundled.abatch(queries, k=1)] == expected
    assert len(passes) == 2
    good, bad = bundled.batch(["write a regex", " "], return_exceptions=True)
    assert (good[0].id, type(bad)) == ("regex", DSRError)
    assert bundled.batch([]) == []
