"""Where embedded Chroma has a limit, an error or a short reply."""

import pytest
from chromadb import Settings
from langchain_chroma import Chroma
from langchain_core.documents import Document

from benchmarks.synthetic import WordEmbeddings, made_up_text
from langchain_dsr import DSRError, DSRRetriever
from langchain_dsr.index import chroma
from langchain_dsr.models.embeddings import embed_queries


@pytest.fixture
def store(tmp_path):
    settings = Settings(anonymized_telemetry=False, is_persistent=True)
    store = Chroma("mine", WordEmbeddings(), str(tmp_path / "chroma"), client_settings=settings)
    store.add_texts(["Boil plums.", "Dry figs."], [{"t": "a"}, {"t": "b"}], ids=["jam", "fig"])
    return store


def test_a_filter_that_hides_all_of_a_querys_neighbours():
    documents = [
        Document(f"{topic} {made_up_text(number, 3)}", metadata={"topic": topic})
        for topic, count in (("jam jam jam", 60), ("tea", 90))
        for number in range(count)
    ]
    index = DSRRetriever.from_documents(documents, embeddings=WordEmbeddings(), reranker=None).index
    queries = embed_queries(index.embeddings, ["tea", f"jam jam jam jam jam {made_up_text(77, 3)}"])
    with index.reading() as (_, view):
        allowed = view.matching({"topic": "tea"})
        rows = index.nearest(view, queries, 5, allowed)
        scores = view.vectors @ queries[1]
        assert scores[rows].max() == scores[allowed].max()


@pytest.mark.parametrize(
    "filter",
    [
        {"t": "a", "name": {"$ne": "x"}},
        {"t": ["a", None]},
        {"t": {"$in": ["a"], "$ne": "b"}},
        {"t": "a", "u": {"$nin": [1, True]}},
        {"$or": [{"t": "a"}, *({"t": number} for number in map(str, range(1200)))]},
    ],
)
def test_a_store_takes_filters_that_chroma_refuses(store, filter):
    retriever = DSRRetriever.from_vectorstore(store, reranker=None)
    assert [document.id for document in retriever.invoke("figs", filter=filter)] == ["jam"]


def test_a_store_that_fails_is_not_passed_over(store, monkeypatch):
    def fail(*arguments):
        raise ConnectionError

    retriever = DSRRetriever.from_vectorstore(store, reranker=None)
    monkeypatch.setattr(chroma, "nearest_ids", fail)
    with pytest.raises(ConnectionError):
        retriever.invoke("figs")


def test_a_store_filled_by_another_embedder(store):
    store.embeddings.width = 64
    with pytest.raises(DSRError, match="128 dimensions and the embedder gives 64"):
        DSRRetriever.from_vectorstore(store, reranker=None).invoke("figs")


def test_more_candidates_than_chroma_reads_at_once(store):
    index = DSRRetriever.from_vectorstore(store, reranker=None).index
    assert not index.was_stale([])
    assert index.was_stale(list(map(str, range(33_000))))
