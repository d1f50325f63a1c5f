"""The embedded Chroma store, as a sealed snapshot of the catalog's vectors.

Embedded Chroma survives neither a kill nor a second process. So a snapshot is written once, closed
and checksummed, and never opened in place: each process queries a private copy whose checksum
matches. Vectors newer than the snapshot are scanned exactly until the next one is due.
"""

import logging
import shutil
import uuid
import weakref
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from langchain_dsr.index import chroma
from langchain_dsr.index.catalog import Session
from langchain_dsr.index.scratch import Scratch, copy_files
from langchain_dsr.models.embeddings import Vectors
from langchain_dsr.progress import batches

logger = logging.getLogger(__name__)

_FOLDER = "chroma"
_MAX_DRIFT = 0.1  # the share of vectors added or removed at which a new snapshot is built
_LIVE_VECTORS = """FROM vectors WHERE key IN
    (SELECT vector_key FROM live JOIN records ON records.id = live.record)"""


class Seal(NamedTuple):
    """What the catalog knows of a finished snapshot."""

    name: str
    checksum: int


def renew_snapshot(db: Session, index_folder: Path) -> None:
    """Build a snapshot if there is none, or it is damaged or far behind."""
    parent = index_folder / _FOLDER
    seal, sealed_ids = db.get("snapshot"), set(db.get("snapshot_ids") or ())
    ids = [id_ for (id_,) in db.execute(f"SELECT id {_LIVE_VECTORS} ORDER BY id")]
    is_current = len(sealed_ids.symmetric_difference(ids)) <= _MAX_DRIFT * len(ids)
    if not chroma.can_embed() or (seal and is_current and _checksum(parent / seal[0]) == seal[1]):
        return

    # The old snapshot serves readers meanwhile; anything else is a killed build's.
    parent.mkdir(exist_ok=True)
    _remove_all_but(parent, seal[0] if seal else "")
    folder = parent / uuid.uuid4().hex[:12]
    try:
        _build(db, folder, ids)
    except Exception as error:  # Chroma raises its own kinds for a full disk
        shutil.rmtree(folder, ignore_errors=True)
        raise OSError(f"Chroma failed: {error}") from error
    db.set("snapshot", Seal(folder.name, _checksum(folder)))
    db.set("snapshot_ids", ids)
    db.set("generation", uuid.uuid4().hex)
    db.commit()
    _remove_all_but(parent, folder.name)


def _build(db: Session, folder: Path, ids: list[int]) -> None:
    with closing(chroma.open_folder(folder)) as client:
        collection = chroma.create_collection(client)
        for batch in batches(ids, chroma.BATCH, "Filling Chroma", "skill"):
            rows = db.among("SELECT id, vector FROM vectors WHERE id IN", batch).fetchall()
            vectors = np.stack([np.frombuffer(vector, "<f4") for _, vector in rows])
            collection.add([str(id_) for id_, _ in rows], embeddings=vectors)
    if shutil.disk_usage(folder).free < 1 << 20:  # a write may have been cut short unnoticed
        raise OSError("the disk is full")


class Snapshot:
    """This process's copy of a sealed snapshot."""

    def __init__(self, index_folder: Path, seal: Seal) -> None:
        self.seal = seal
        self._collection: Any = None
        if not chroma.can_embed():
            return
        try:
            self._collection = self._open_copy(index_folder / _FOLDER / seal.name)
        except Exception as error:  # the exact scan that takes over gives the same answers
            logger.warning("Searching without Chroma until the next sync: %s", str(error))

    def _open_copy(self, sealed: Path) -> Any:
        scratch = Scratch()
        copy = scratch.path / _FOLDER
        copy_files(sealed, copy)
        if _checksum(copy) != self.seal.checksum:
            raise OSError("its folder is damaged or was just replaced")
        self._scratch = scratch  # a copy that failed goes at once
        client = chroma.open_folder(copy)
        weakref.finalize(self, lambda: chroma.can_embed() and client.close())
        return client.get_collection(chroma.COLLECTION, embedding_function=None)

    def nearest(self, queries: Vectors, count: int) -> list[list[int]]:
        """The vector ids near each query, or nothing if Chroma cannot be asked."""
        if self._collection is None or not chroma.can_embed():
            return []
        found = chroma.nearest_ids(self._collection, queries, count)
        return [list(map(int, ids)) for ids in found]


def _checksum(folder: Path) -> int:
    total = 1
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        total = zlib.crc32(path.relative_to(folder).as_posix().encode(), total)
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                total = zlib.crc32(block, total)
    return total


def _remove_all_but(parent: Path, name: str) -> None:
    # Only our own names: the user may have pointed the index at a folder with other things in it.
    for folder in parent.glob("[0-9a-f]" * 12):
        if folder.name != name:
            shutil.rmtree(folder, ignore_errors=True)
