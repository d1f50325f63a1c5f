"""DSRRetriever: retrieve, rerank, select."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, run_in_executor
from langchain_core.vectorstores import VectorStore
from pydantic import ConfigDict, Field, PrivateAttr

from langchain_dsr.errors import DSRError
from langchain_dsr.index.chroma import COLLECTION
from langchain_dsr.index.folders import library_index
from langchain_dsr.index.mirror import MirrorIndex
from langchain_dsr.index.served import ServedIndex
from langchain_dsr.index.server import Server
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import DocumentSource
from langchain_dsr.index.sync import SyncReport
from langchain_dsr.library import Filter, Roots, Skill, compile_filter
from langchain_dsr.routing import Ranker, Ranking
from langchain_dsr.routing.explain import Explanation, describe, judge_skill
from langchain_dsr.routing.lookup import SkillLookup
from langchain_dsr.routing.pipeline import rank_queries
from langchain_dsr.routing.relevance import RelevanceJudge
from langchain_dsr.routing.settings import Options, Settings, check_k, refuse_unknown
from langchain_dsr.selection import Selector
from langchain_dsr.selection.kernels import Floats, unit

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

Folder = str | os.PathLike[str]

_QUERIES_PER_PASS = 32


class DSRRetriever(BaseRetriever):
    """Returns a set of skills that suit a request and complement each other.

    Make one with `from_directory` or another `from_*`; `Options` lists what they take. `invoke`,
    `ainvoke` and `batch` also take `k` and `filter`.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    index: SkillIndex
    ranker: Ranker
    selector: Selector = Selector()
    k: int = Field(5, ge=1)
    filter: Filter | None = None

    _judge: RelevanceJudge = PrivateAttr()
    _lookup: SkillLookup = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._judge = RelevanceJudge(self.index.embeddings)
        self._lookup = SkillLookup(self.index)

    @classmethod
    def from_directory(
        cls,
        skills: Roots,
        index_dir: Folder | None = None,
        *,
        replace: bool = False,
        server: "str | ClientAPI | None" = None,
        collection: str = COLLECTION,
        **options: Unpack[Options],
    ) -> Self:
        """Index a library, or sync its index, and return a retriever that is ready.

        Args:
            skills: A folder, a skill's file, a JSONL pool, or a list of these.
            index_dir: Where the index is kept; by default in the user's cache folder.
            replace: Let this library take the place of another in the index.
            server: A Chroma server's URL or client, to publish to for `from_server`.
            collection: The collection on that server.
            **options: See `Options`.
        """
        settings = Settings(options)
        index = library_index(skills, index_dir, settings.embeddings, server, collection)
        return cls._open(index, settings, replace)

    @classmethod
    def from_index(cls, index_dir: Folder, **options: Unpack[Options]) -> Self:
        """Open an index that something else keeps in sync. The library need not be here."""
        settings = Settings(options)
        return cls._open(SkillIndex(index_dir, settings.embeddings, None), settings)

    @classmethod
    def from_documents(
        cls,
        documents: Iterable[Document],
        index_dir: Folder | None = None,
        *,
        replace: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """Index documents, each one a skill. Without `index_dir` the index is temporary."""
        settings = Settings(options)
        index = SkillIndex(index_dir, settings.embeddings, DocumentSource(list(documents)))
        return cls._open(index, settings, replace)

    @classmethod
    def from_vectorstore(cls, vectorstore: VectorStore, **options: Unpack[Options]) -> Self:
        """Stand in for `vectorstore.as_retriever()` on a Chroma store, with its own vectors."""
        if options.get("embeddings"):
            raise DSRError("from_vectorstore uses the store's own embedder. Leave embeddings out.")
        settings = Settings(options)
        return cls._open(MirrorIndex(vectorstore), settings)

    @classmethod
    def from_server(
        cls, server: "str | ClientAPI", collection: str = COLLECTION, **options: Unpack[Options]
    ) -> Self:
        """Follow the library that an indexer publishes to a Chroma server."""
        settings = Settings(options)
        return cls._open(ServedIndex(settings.embeddings, Server(server, collection)), settings)

    @classmethod
    def _open(cls, index: SkillIndex, settings: Settings, replace: bool = False) -> Self:
        if index.source:
            index.sync(replace=replace)
        with index.reading():  # loads the embedder, and checks it against the index
            pass
        return cls(index=index, ranker=settings.load_ranker(index.embeddings), **settings.fields)

    def sync(self) -> SyncReport:
        """Take in the library's adds, edits, renames and deletes."""
        return self.index.sync()

    def rank(self, query: str, *, k: int | None = None, filter: Filter | None = None) -> Ranking:
        """The candidates that `select` chooses from, with whether each suits the query at all."""
        return self._judge.judge(self._rank([query], k, filter)[0])

    def select(
        self,
        ranking: Ranking,
        k: int,
        *,
        given: Sequence[Skill] = (),
        costs: Sequence[float] | None = None,
        budget: float | None = None,
    ) -> list[int]:
        """Choose up to `k` candidates, and return their indices, best first.

        Args:
            ranking: From `rank`.
            k: How many to choose.
            given: Skills that are already loaded. The picks complement them.
            costs: One number a candidate, such as its tokens.
            budget: The most that the picks may cost together.
        """
        had = {skill.id for skill in given}
        rows = [row for row, skill in enumerate(ranking.skills) if skill.id not in had]
        picked = self.selector.select(
            ranking.quality[rows],
            ranking.vectors[rows],
            ranking.query_vector,
            k,
            given=self._vectors(sorted(had), ranking) if had and rows else None,
            costs=None if costs is None else [costs[row] for row in rows],
            budget=budget,
        )
        return [rows[index] for index in picked]

    def get_skill(self, id_or_name: str, *, filter: Filter | None = None) -> Skill:
        """One skill as its file reads now, even one that is never routed."""
        return self._lookup.by_id_or_name(id_or_name, self._with_own(filter))

    def get_skills(self, ids: Iterable[str], *, filter: Filter | None = None) -> dict[str, Skill]:
        """Skills by id as their files read now, less any that are gone or filtered out."""
        return self._lookup.by_ids(ids, self._with_own(filter))

    def explain(
        self,
        query: str,
        skill: str | None = None,
        *,
        k: int | None = None,
        filter: Filter | None = None,
    ) -> Explanation:
        """Each stage's scores and, for a skill's id or name, what became of it."""
        ranking = self.rank(query, k=k, filter=filter)
        picked = self.select(ranking, self._k(k))
        verdict = None
        if skill is not None:
            named = self.get_skill(skill)
            vector, passes = (
                self._vectors([named.id], ranking),
                compile_filter(filter)(named.fields),
            )
            verdict = judge_skill(named, vector, passes, ranking, picked, self.selector)
        return Explanation(ranking.request.parts, describe(ranking, picked), verdict)

    def batch(
        self,
        inputs: list[str],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        **kwargs: Any,
    ) -> list[list[Document]]:
        """Answer several queries with shared model passes."""
        return super().batch(inputs, config, _ranked=self._rank_ahead(inputs, kwargs), **kwargs)

    async def abatch(
        self,
        inputs: list[str],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        **kwargs: Any,
    ) -> list[list[Document]]:
        ranked = await run_in_executor(None, self._rank_ahead, inputs, kwargs)
        return await super().abatch(inputs, config, _ranked=ranked, **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        ranked = kwargs.pop("_ranked", None)
        refuse_unknown(kwargs.keys() - {"verbose"}, ["k", "filter"])
        k = self._k(kwargs.get("k"))
        if ranked and query in ranked:
            return [document.model_copy(deep=True) for document in ranked[query]]
        return self._documents(self._rank([query], k, kwargs.get("filter"))[0], k)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager.get_sync(), **kwargs
        )

    def _rank(self, queries: Sequence[str], k: int | None, filter: Filter | None) -> list[Ranking]:
        return rank_queries(self.index, self.ranker, queries, self._with_own(filter), self._k(k))

    def _rank_ahead(self, queries: list[str], kwargs: dict[str, Any]) -> dict[str, list[Document]]:
        ranked: dict[str, list[Document]] = {}
        for start in range(0, len(queries), _QUERIES_PER_PASS):
            chunk = queries[start : start + _QUERIES_PER_PASS]
            # Each query of a failed pass then runs alone, and its own run reports its error.
            with suppress(Exception):
                k = self._k(kwargs.get("k"))
                rankings = self._rank(chunk, k, kwargs.get("filter"))
                ranked |= {q: self._documents(r, k) for q, r in zip(chunk, rankings, strict=True)}
        return ranked

    def _documents(self, ranking: Ranking, k: int) -> list[Document]:
        chosen = ranking.take(self.select(ranking, k))
        return [
            Document(skill.markdown, id=skill.id, metadata=skill.fields | {"score": float(score)})
            for skill, score in zip(chosen.skills, chosen.quality, strict=True)
        ]

    def _vectors(self, ids: Iterable[str], ranking: Ranking) -> Floats:
        with self.index.reading() as (_, view):
            rows = np.array([view.row_of[id_] for id_ in ids if id_ in view.row_of], int)
            return unit(view.vectors[rows] - ranking.center)

    def _k(self, k: int | None) -> int:
        return self.k if k is None else check_k(k)

    def _with_own(self, filter: Filter | None) -> Filter | None:
        if self.filter is None or filter is None:
            return self.filter if filter is None else filter
        return {"$and": [self.filter, filter]}
