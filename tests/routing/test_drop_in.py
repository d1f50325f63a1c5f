from copy import deepcopy

import pytest
from chromadb import Settings
from langchain_chroma import Chroma
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore

from benchmarks.synthetic import WordEmbeddings
from langchain_dsr import DSRCompressor, DSRError, DSRRetriever

DOCUMENTS = [
    Document("Press apples into cider.", id="cider", metadata={"Season": "autumn"}),
    Document("Press apples into cider.", id="cider-copy", metadata={"Season": "autumn"}),
    Document("Bake apples into a pie.", id="pie", metadata={"Season": "winter"}),
    Document("Boil plums into jam.", id="jam", metadata={"Season": "summer"}),
]


def ids(documents):
    return [document.id for document in documents]


@pytest.fixture
def store(tmp_path):
    settings = Settings(anonymized_telemetry=False, is_persistent=True)
    return Chroma("mine", WordEmbeddings(), str(tmp_path / "chroma"), client_settings=settings)


def test_from_documents():
    documents = [*DOCUMENTS, Document("No id."), Document("No id."), Document(" ")]
    retriever = DSRRetriever.from_documents(documents, embeddings=WordEmbeddings(), reranker=None)
    assert len(retriever.invoke("apples", k=99)) == 6
    (found,) = retriever.invoke("apples", filter={"Season": "summer"})
    assert (found.id, found.page_content) == ("jam", "Boil plums into jam.")
    with pytest.raises(DSRError, match="no skills"):
        DSRRetriever.from_documents([], embeddings=WordEmbeddings())


def test_from_vectorstore_follows_the_store_and_embeds_nothing(store):
    retriever = DSRRetriever.from_vectorstore(store, k=2, reranker=None)
    assert retriever.invoke("apples") == []
    store.add_documents(DOCUMENTS)
    assert ids(store.as_retriever().invoke("press apples", k=2)) in (
        ["cider", "cider-copy"],
        ["cider-copy", "cider"],
    )
    assert ids(retriever.invoke("press apples")) == ["cider", "pie"]

    store.update_document("jam", Document("Dry figs.", metadata={"Season": "spring"}))
    assert retriever.invoke("figs")[0].page_content == "Dry figs."
    store.delete(["cider"])
    store.add_texts(["Shell peas."], ids=["peas"])
    assert set(ids(retriever.invoke("apples", k=9))) == {"cider-copy", "pie", "jam", "peas"}
    assert len(store.embeddings.embedded) == 6


def test_a_distant_edit_is_seen_under_a_filter(store):
    store.add_texts([f"Apples {number}." for number in range(30)], [{"t": "a"}] * 30)
    store.add_texts(["Figs."], [{"t": "a"}], ids=["far"])
    retriever = DSRRetriever.from_vectorstore(store, reranker=None)
    store.update_document("far", Document("Figs.", metadata={"t": "b"}))
    assert ids(retriever.invoke("apples", filter={"t": "b"})) == ["far"]


def test_other_documents_do_not_empty_an_index(tmp_path):
    options = {"embeddings": WordEmbeddings(), "reranker": None}
    first = DSRRetriever.from_documents(DOCUMENTS, tmp_path, **options)
    with pytest.raises(DSRError, match="another library"):
        DSRRetriever.from_documents(
            [Document("Odd \ud83d", metadata={"x": b"\xff"})], tmp_path, **options
        )
    assert len(deepcopy(first).invoke("apples", k=10**10)) == 4


def test_other_stores_are_sent_to_the_compressor():
    with pytest.raises(DSRError, match="DSRCompressor"):
        DSRRetriever.from_vectorstore(InMemoryVectorStore(WordEmbeddings()))


async def test_compressor_behind_another_retriever(bundled):
    base = InMemoryVectorStore.from_documents(DOCUMENTS, WordEmbeddings()).as_retriever()
    compressor = DSRCompressor(k=2, embeddings=bundled.index.embeddings, ranker=bundled.ranker)
    retriever = ContextualCompressionRetriever(base_compressor=compressor, base_retriever=base)
    found = await retriever.ainvoke("make cider and plum jam")
    assert sorted(ids(found)) == ["cider", "jam"]
    assert found[0].metadata.keys() == {"Season", "score"}


def test_compressor_keeps_vectors_but_not_documents():
    embeddings = WordEmbeddings()
    compress = DSRCompressor(embeddings=embeddings, reranker=None).compress_documents
    assert len(compress(DOCUMENTS, "jam")) == 4
    assert ids(compress(DOCUMENTS[2:3], "jam")) == ["pie"]
    assert ids(compress(DOCUMENTS, "jam"))[0] == "jam"
    assert compress([], "jam") == []
    assert len(embeddings.embedded) == 3
    assert "score" not in DOCUMENTS[0].metadata
