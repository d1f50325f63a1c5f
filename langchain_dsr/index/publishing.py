"""The indexer's side of a Chroma server: copy each finished sync to it.

A record's id is `{digest}:{skill id}`, so listing ids shows what differs and nothing is ever
overwritten. The collection's `generation` changes last, and tells workers to catch up.
"""

import json
import os
from hashlib import sha256
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from langchain_dsr.errors import DSRError
from langchain_dsr.index import chroma
from langchain_dsr.index.catalog import Session
from langchain_dsr.index.identity import EmbedderCheck
from langchain_dsr.index.server import Server
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import Source
from langchain_dsr.index.sync import SyncReport
from langchain_dsr.progress import batches

SERVER_FORMAT = 1

_SKILLS_PER_REQUEST = 200


class PublishingIndex(SkillIndex):
    """An index whose syncs also reach a server."""

    def __init__(
        self,
        folder: os.PathLike[str],
        embeddings: Embeddings,
        source: Source,
        server: Server,
    ) -> None:
        super().__init__(folder, embeddings, source)
        self._server = server

    def sync(self, *, replace: bool = False) -> SyncReport:
        self._server.create()  # a wrong address or name fails now, not after the embedding
        return super().sync(replace=replace)

    def _derive(self, db: Session, replace: bool) -> None:
        super()._derive(db, replace)
        publish(db, self._server, EmbedderCheck(self.embeddings, self._server), replace)


def publish(db: Session, server: Server, embedder: EmbedderCheck, replace: bool) -> None:
    """Make the server's collection equal to the catalog's live skills."""
    roots = db.get("roots")
    wanted: dict[str, tuple[int, str]] = {}
    select = "SELECT record, key, skill_id, root, source FROM live JOIN records ON id = record"
    for record, key, id_, root, relative in db.execute(select):
        source = roots[root] + relative
        wanted[f"{_digest(key + source)}:{id_}"] = record, source

    collection = server.create()
    present = set(server.ids(collection))
    about = {"dsr_format": SERVER_FORMAT, "embedder": json.dumps(db.get("embedder"))}
    about["roots"] = json.dumps(roots)
    found = collection.metadata or {}
    if present or found:
        _refuse_to_mix(server, found, about, present, set(wanted), replace)
        if found["embedder"] != about["embedder"]:
            embedder.verify(json.loads(str(found["embedder"])))
    else:  # claim it first, so that an interrupted run is known as ours
        server.call(collection.modify, metadata=about)

    for batch in batches(sorted(wanted.keys() - present), _SKILLS_PER_REQUEST, "Sending", "skill"):
        _send(db, server, collection, {id_: wanted[id_] for id_ in batch})
    for batch in batches(sorted(present - wanted.keys()), chroma.BATCH, "Removing", "skill"):
        server.call(collection.delete, batch, bulk=True)
    about["generation"] = db.get("generation")
    server.call(collection.modify, metadata=about)


def skill_id(record_id: str) -> str:
    return record_id.partition(":")[2]


def _send(db: Session, server: Server, collection: Any, batch: dict[str, tuple[int, str]]) -> None:
    records = [record for record, _ in batch.values()]
    skills = db.skills(records)
    select = """SELECT records.id, vector FROM records JOIN vectors ON vectors.key = vector_key
        WHERE records.id IN"""
    stored = dict(db.among(select, records))
    vectors = np.stack([np.frombuffer(stored[record], "<f4") for record in records])
    # As metadata: Chroma would build a full-text index of a document, at several times the cost.
    metadatas = [
        {"skill": skills[record].model_copy(update={"source": source}).model_dump_json()}
        for record, source in batch.values()
    ]
    ids = list(batch)
    fits = len(json.dumps(metadatas)) < chroma.MAX_REQUEST_BYTES / 2  # the rest is for vectors
    step = len(ids) if fits else 1
    for start in range(0, len(ids), step):
        part = slice(start, start + step)
        server.call(collection.add, ids[part], vectors[part], metadatas[part], bulk=True)


def _refuse_to_mix(
    server: Server,
    found: dict[str, Any],
    about: dict[str, Any],
    present: set[str],
    wanted: set[str],
    replace: bool,
) -> None:
    lost = set(map(skill_id, present)) - set(map(skill_id, wanted))
    if found.get("dsr_format") != SERVER_FORMAT:
        holds = "other data"
    elif found["roots"] != about["roots"] and len(lost) > len(present) / 2 and not replace:
        holds = "another library"
    else:
        return
    raise DSRError(f"The Chroma server at {server} holds {holds}. Choose another collection.")


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
