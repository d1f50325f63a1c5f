"""Open Chroma. No other module imports it, and only our own vectors are ever sent to it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from langchain_dsr.models.embeddings import Vectors

if TYPE_CHECKING:
    from chromadb.api.models.Collection import Collection

COLLECTION = "skills"
BATCH = 2000  # Chroma writes 5,461 records at once, and reads 32,766
MAX_REQUEST_BYTES = 40 << 20  # a server's default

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

    # Left unsaid, CHROMA_API_IMPL in the environment or in .env would make this a server's client.
    embedded = "chromadb.api.rust.RustBindingsAPI"
    settings = chromadb.Settings(anonymized_telemetry=False, chroma_api_impl=embedded)
    return chromadb.PersistentClient(folder, settings)


def open_url(url: str) -> Any:
    """A client on a server."""
    import chromadb

    # Chroma refuses an address that differs from one in the environment.
    settings = chromadb.Settings(
        anonymized_telemetry=False, chroma_server_host=None, chroma_server_http_port=None
    )
    return chromadb.HttpClient(url.rstrip("/"), settings=settings)


def own_error() -> type[Exception]:
    """What Chroma raises when it was reached, and refused or failed."""
    from chromadb.errors import ChromaError

    return ChromaError


def create_collection(client: Any, name: str = COLLECTION) -> "Collection":
    """A collection for unit vectors; one that exists is returned as it is."""
    return client.get_or_create_collection(
        name, embedding_function=None, configuration={"hnsw": _HNSW}
    )


def nearest_ids(
    collection: "Collection", queries: Vectors, count: int, where: Any = None
) -> list[list[str]]:
    """The ids of up to `count` vectors near each query, nearest first."""
    return collection.query(np.asarray(queries), n_results=count, where=where, include=[])["ids"]
