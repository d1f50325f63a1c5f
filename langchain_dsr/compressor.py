"""DSRCompressor: DSR's reranking and selection behind any other retriever."""

import os
from collections.abc import Sequence
from typing import Unpack

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from pydantic import PrivateAttr

from langchain_dsr.index.skill_index import ScannedIndex
from langchain_dsr.index.sources import DocumentSource, document_ids
from langchain_dsr.retriever import DSRRetriever
from langchain_dsr.routing import Ranker
from langchain_dsr.routing.query import check_query
from langchain_dsr.routing.settings import Options, Settings


class DSRCompressor(BaseDocumentCompressor):
    """Keeps the `k` documents that suit a query and complement each other.

    It takes the retriever's `Options`. The documents of each call become a small index, which
    keeps their vectors, so a document that comes again is not embedded again.
    """

    _settings: Settings = PrivateAttr()
    _ranker: Ranker = PrivateAttr()
    _indexes: dict[int, ScannedIndex] = PrivateAttr(default_factory=dict)

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__()
        self._settings = Settings(options)
        self._ranker = self._settings.load_ranker(self._settings.embeddings)

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Return the chosen documents, best first, each with a `score` in its metadata."""
        check_query(query)
        by_id = dict(zip(document_ids(documents), documents, strict=True))
        if not any(document.page_content.strip() for document in documents):
            return []
        settings = self._settings
        if os.getpid() not in self._indexes:  # a forked worker must not write to its parent's
            self._indexes.setdefault(os.getpid(), ScannedIndex(settings.embeddings, None))
        index = self._indexes[os.getpid()]
        retriever = DSRRetriever(index=index, ranker=self._ranker, **settings.fields)
        with index.exclusive():
            index.source = DocumentSource(documents)
            index.sync()
            chosen = retriever.invoke(query, {"callbacks": callbacks})
        scored = ((by_id[str(one.id)], {"score": one.metadata["score"]}) for one in chosen)
        return [own.model_copy(update={"metadata": own.metadata | score}) for own, score in scored]
