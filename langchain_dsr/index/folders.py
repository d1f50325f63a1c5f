"""Choose the index for a library on disk."""

import os
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_core.embeddings import Embeddings
from platformdirs import user_cache_path

from langchain_dsr.index.publishing import PublishingIndex
from langchain_dsr.index.server import Server
from langchain_dsr.index.skill_index import SkillIndex
from langchain_dsr.index.sources import FolderSource
from langchain_dsr.library import Roots
from langchain_dsr.models.embeddings import embedder_label

if TYPE_CHECKING:
    from chromadb.api import ClientAPI


def library_index(
    skills: Roots,
    folder: str | os.PathLike[str] | None,
    embeddings: Embeddings,
    server: "str | ClientAPI | None",
    collection: str,
) -> SkillIndex:
    """An index that is yet to be synced, and that publishes if it has a server.

    Without a folder, it lies in the user's cache, in one for this library and embedder.
    """
    source = FolderSource(skills)
    key = sha256(ascii((source.roots, embedder_label(embeddings))).encode()).hexdigest()[:12]
    path = Path(folder or user_cache_path("langchain-dsr") / f"{Path(source.roots[0]).name}-{key}")
    if server:
        return PublishingIndex(path, embeddings, source, Server(server, collection))
    return SkillIndex(path, embeddings, source)
