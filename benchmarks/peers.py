"""The peers, each as its documentation sets it up, as functions from a query and k to documents."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import bm25s
import Stemmer
from chromadb import Settings
from langchain_chroma import Chroma
from langchain_classic.retrievers import EnsembleRetriever
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_huggingface import HuggingFaceEmbeddings
from sentence_transformers import CrossEncoder

from langchain_dsr import Skill
from langchain_dsr.evaluation import Method
from langchain_dsr.progress import batches

CANDIDATES = 50


@cache
def minilm() -> HuggingFaceEmbeddings:
    return HuggingFaceEmbeddings(model_name="sentence-transformers/all-MiniLM-L6-v2")


def as_documents(skills: Sequence[Skill]) -> list[Document]:
    return [
        Document(f"{skill.name} | {skill.description} | {skill.body}", id=skill.id)
        for skill in skills
    ]


def fill_chroma(documents: Sequence[Document], folder: Path) -> Chroma:
    """A langchain-chroma store of the documents. One that is already there is completed."""
    store = Chroma(
        embedding_function=minilm(),
        persist_directory=str(folder),
        client_settings=Settings(anonymized_telemetry=False, is_persistent=True),
    )
    present = set(store.get(include=[])["ids"])
    missing = [document for document in documents if document.id not in present]
    for batch in batches(missing, 500, "Filling the peers' store", "skill"):
        store.add_documents(list(batch))
    return store


class BM25(BaseRetriever):
    """bm25s with stemming: faster and more accurate than LangChain's own BM25Retriever."""

    documents: list[Document]
    engine: bm25s.BM25
    k: int = CANDIDATES

    @classmethod
    def of(cls, documents: list[Document]) -> "BM25":
        engine = bm25s.BM25()
        engine.index(_tokens([d.page_content for d in documents]), show_progress=False)
        return cls(documents=documents, engine=engine)

    def _get_relevant_documents(self, query: str) -> list[Document]:
        k = min(self.k, len(self.documents))
        rows, _ = self.engine.retrieve(_tokens([query]), k=k, show_progress=False)
        return [self.documents[row] for row in rows[0]]


def peers(documents: list[Document], folder: Path) -> dict[str, Method]:
    store, bm25 = fill_chroma(documents, folder), BM25.of(documents)
    dense = store.as_retriever(search_kwargs={"k": CANDIDATES})
    ensemble = EnsembleRetriever(retrievers=[bm25, dense], weights=[0.5, 0.5])
    cross_encoder = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")

    def stock(query: str, k: int) -> list[Document]:
        found = dense.invoke(query)
        ranks = cross_encoder.rank(query, [document.page_content for document in found], top_k=k)
        return [found[rank["corpus_id"]] for rank in ranks]

    return {
        "Chroma top-k": lambda query, k: store.similarity_search(query, k),
        "Chroma MMR": lambda query, k: store.max_marginal_relevance_search(query, k, CANDIDATES),
        "BM25": lambda query, k: bm25.invoke(query)[:k],
        "EnsembleRetriever": lambda query, k: ensemble.invoke(query)[:k],
        "stock stack": stock,
    }


def _tokens(texts: list[str]) -> bm25s.tokenization.Tokenized:
    stemmer = Stemmer.Stemmer("english")
    return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False)
