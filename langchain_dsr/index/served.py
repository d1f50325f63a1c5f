"""A worker's side of a Chroma server: a local copy of the skills, and searches on the server."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from langchain_dsr.errors import DSRError
from langchain_dsr.index import chroma
from langchain_dsr.index.identity import EmbedderCheck
from langchain_dsr.index.publishing import SERVER_FORMAT, skill_id
from langchain_dsr.index.server import Server
from langchain_dsr.index.skill_index import ScannedIndex
from langchain_dsr.index.sources import Item
from langchain_dsr.index.sync import SyncReport
from langchain_dsr.index.view import Mask, View
from langchain_dsr.library import Filter, Skill
from langchain_dsr.models.embeddings import Vectors

_PAGE = 100


class _RemovedError(Exception):
    """The indexer removed a record between our listing and our reading it."""


class ServerSource:
    """The published skills. Only the pages that hold an unread one are fetched."""

    may_be_empty = False

    def __init__(self, server: Server) -> None:
        self.roots = [""]
        self._server = server

    def items(self) -> Iterator[Item]:
        collection = self._server.open()
        ids = self._server.ids(collection)

        @lru_cache(maxsize=1)
        def page(start: int) -> dict[str, tuple[Any, Any]]:
            wanted, include = ids[start : start + _PAGE], ["metadatas", "embeddings"]
            got = self._server.call(collection.get, wanted, include=include, bulk=True)
            if len(got["ids"]) < len(wanted):
                raise _RemovedError
            rows = zip(got["metadatas"], got["embeddings"], strict=True)
            return dict(zip(got["ids"], rows, strict=True))

        def read(start: int, id_: str) -> list[Skill]:
            return [Skill.model_validate_json(page(start)[id_][0]["skill"])]

        def vector(start: int, id_: str) -> Vectors:
            return np.asarray(page(start)[id_][1], np.float32)

        for position, id_ in enumerate(ids):
            start = position - position % _PAGE
            yield Item(id_, id_, partial(read, start, id_), vector=partial(vector, start, id_))


class ServedIndex(ScannedIndex):
    """Follows what `PublishingIndex` writes, and needs no disk in common with it."""

    def __init__(self, embeddings: Embeddings, server: Server) -> None:
        super().__init__(embeddings, ServerSource(server))
        self._server = server
        self._embedder = EmbedderCheck(embeddings, server)
        self._collection: Any = None

    def sync(self, *, replace: bool = False) -> SyncReport:
        with self.exclusive():
            while True:
                collection = self._published()
                self._embedder.verify(json.loads(collection.metadata["embedder"]))
                try:
                    report = super().sync()
                except _RemovedError:
                    continue
                self._collection = collection
                return report

    def catch_up(self, queries: Vectors, filter: Filter | None) -> None:
        now = self._published()
        if (now.id, now.metadata) != (self._collection.id, self._collection.metadata):
            self.sync()

    def _published(self) -> Any:
        collection = self._server.open()
        about = collection.metadata or {}
        if about.get("dsr_format", 0) > SERVER_FORMAT:
            raise DSRError(
                f"The index at {self._server} is of a newer format. Upgrade langchain-dsr."
            )
        if "generation" not in about:
            raise DSRError(
                f"The Chroma server at {self._server} holds no finished index. "
                "Run `dsr index --server` to its end."
            )
        return collection

    def _ask_chroma(self, view: View, queries: Vectors, count: int) -> tuple[list[Mask], Mask]:
        found = self._server.call(chroma.nearest_ids, self._collection, queries, count)
        masks = [np.zeros(len(view), bool) for _ in found]
        for mask, ids in zip(masks, found, strict=True):
            mask[[view.row_of[id_] for id_ in map(skill_id, ids) if id_ in view.row_of]] = True
        return masks, np.ones(len(view), bool)
