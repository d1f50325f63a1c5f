"""Open Chroma. No other module imports it, and only our own vectors are ever sent to it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np

from langchain_dsr.models.embeddings import Vectors

if TYPE_CHECKING:
    from chromadb.api.models.Collection import Collection

COLLECTION = "skills"
BATCH = 2000  # Chroma refuses over 5,461

# The default search width misses neighbours of queries that span topics.
_HNSW = {"space": "ip", "ef_search": 500, "ef_construction": 128, "max_neighbors": 24}
_hangs = False


def _after_fork() -> None:
    global _hangs
    _hangs = "chromadb.api.rust" in sys.modules  # loaded by the first embedded client, anyone's


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def can_embed() -> bool:
    """Whether embedded Chroma works here: once a process has run it, it hangs in every fork."""
    return not _hangs


def open_folder(folder: Path) -> Any:
    """A client on a folder that no other process has open."""
    import chromadb  # takes a second to import

    return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))


def open_url(url: str) -> Any:
    """A client on a server."""
    import chromadb

    parts = urlsplit(url)
    secure = parts.scheme == "https"
    return chromadb.HttpClient(
        parts.hostname or "",
        parts.port or (443 if secure else 80),
        ssl=secure,
        settings=chromadb.Settings(anonymized_telemetry=False),
    )


def create_collection(client: Any, name: str = COLLECTION) -> "Collection":
    """A collection for unit vectors; one that exists is returned as it is."""
    return client.get_or_create_collection(
        name, embedding_function=None, configuration={"hnsw": _HNSW}
    )


def nearest_ids(
    collection: "Collection", queries: Vectors, count: int, where: Any = None
) -> list[list[str]]:
    """The ids of each query's nearest vectors, nearest first."""
    return collection.query(np.asarray(queries), n_results=count, where=where, include=[])["ids"]
