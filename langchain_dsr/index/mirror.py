"""Route over a Chroma vector store that the user fills. It is only ever read."""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_dsr.errors import DSRError
from langchain_dsr.index import chroma
from langchain_dsr.index.skill_index import ScannedIndex
from langchain_dsr.index.sources import Item, read_document
from langchain_dsr.index.sync import SyncReport
from langchain_dsr.library import Filter
from langchain_dsr.models.embeddings import Vectors, unit_vectors

_WATCHED = 10  # of the store's own nearest documents, how many are checked for edits


class StoreSource:
    """The store's documents, with the vectors that it has for them."""

    may_be_empty = True  # `as_retriever()` may come before `add_documents`

    def __init__(self, store: Any) -> None:
        self.roots = [""]
        self.stamps: dict[str, str] = {}
        self._store = store

    def items(self) -> Iterator[Item]:
        self.stamps = {}
        ids = self._store.get(include=[])["ids"]
        for page in _pages(self._store, ids, "embeddings"):
            for (id_, document), vector in zip(_documents(page), page["embeddings"], strict=True):
                self.stamps[id_] = stamp = _stamp(document)
                read = partial(read_document, id_, document)
                yield Item(id_, stamp, read, vector=partial(_unit, vector))


class MirrorIndex(ScannedIndex):
    """A copy of the store, renewed when a search meets a document that differs.

    Chroma has no change counter, so each search compares the store's size, its nearest documents
    and the candidates with the copy.
    """

    def __init__(self, store: VectorStore) -> None:
        if not hasattr(store, "_collection") or not hasattr(store, "get"):
            raise DSRError(
                f"from_vectorstore takes a Chroma store, not {type(store).__name__}. "
                "Put DSRCompressor behind that store's own retriever instead."
            )
        if store.embeddings is None:
            raise DSRError("The store has no embedder. Create it with embedding_function=.")
        self._store: Any = store
        self._source = StoreSource(store)
        self._stamps: dict[str, str] = {}
        super().__init__(store.embeddings, self._source)

    def sync(self, *, replace: bool = False) -> SyncReport:
        with self.exclusive():
            report = super().sync()
            self._stamps = self._source.stamps
        return report

    def catch_up(self, queries: Vectors, filter: Filter | None) -> None:
        collection = self._store._collection
        if collection.count() != len(self._stamps):
            self.sync()
            return
        with self.reading() as (_, view):
            if view.vectors.shape[1] != queries.shape[1]:
                return  # empty, or another embedder's, which the search reports
        clauses = [{key: value} for key, value in (filter or {}).items()]  # one key each
        where = {"$and": clauses} if len(clauses) > 1 else filter or None
        try:
            found = chroma.nearest_ids(collection, queries, _WATCHED, where)
        except (ValueError, TypeError, chroma.own_error()):
            # Our filters say more than Chroma's, and may be larger than its SQL can hold.
            found = chroma.nearest_ids(collection, queries, _WATCHED)
        self.was_stale(list({id_ for ids in found for id_ in ids}))

    def was_stale(self, ids: Sequence[str]) -> bool:
        pages = _pages(self._store, ids)
        now = {id_: _stamp(document) for page in pages for id_, document in _documents(page)}
        stale = any(id_ not in now or self._stamps.get(id_) != now[id_] for id_ in ids)
        if stale:
            self.sync()
        return stale


def _pages(store: Any, ids: Sequence[str], *more: str) -> Iterator[dict[str, Any]]:
    for start in range(0, len(ids), chroma.BATCH):
        batch = list(ids[start : start + chroma.BATCH])
        yield store.get(batch, include=["documents", "metadatas", *more])


def _documents(page: dict[str, Any]) -> Iterator[tuple[str, Document]]:
    for id_, text, metadata in zip(page["ids"], page["documents"], page["metadatas"], strict=True):
        yield id_, Document(text or "", metadata=metadata or {})


def _stamp(document: Document) -> str:
    return sha256(
        ascii((document.page_content, sorted(document.metadata.items()))).encode()
    ).hexdigest()


def _unit(vector: Any) -> Vectors:
    return unit_vectors([vector], 1)[0]
