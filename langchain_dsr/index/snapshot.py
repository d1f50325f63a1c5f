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
from typing import NamedTuple

import numpy as np

from langchain_dsr.index import chroma
from langchain_dsr.index.catalog import Session
from langchain_dsr.index.scratch import Scratch, copy_files
from langchain_dsr.models.embeddings import Vectors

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

    if parent.is_dir():
        # The old snapshot serves readers meanwhile; anything else is a killed build's.
        _remove_all_but(parent, seal[0] if seal else "")
    else:
        parent.unlink(missing_ok=True)
    folder = parent / uuid.uuid4().hex[:12]
    with closing(chroma.open_folder(folder)) as client:
        collection = chroma.create_collection(client)
        for start in range(0, len(ids), chroma.BATCH):
            batch = ids[start : start + chroma.BATCH]
            rows = db.among("SELECT id, vector FROM vectors WHERE id IN", batch).fetchall()
            vectors = np.stack([np.frombuffer(vector, "<f4") for _, vector in rows])
            collection.add([str(id_) for id_, _ in rows], embeddings=vectors)
    db.set("snapshot", Seal(folder.name, _checksum(folder)))
    db.set("snapshot_ids", ids)
    db.set("generation", uuid.uuid4().hex)
    db.commit()
    _remove_all_but(parent, folder.name)


class Snapshot:
    """This process's copy of a sealed snapshot."""

    def __init__(self, index_folder: Path, seal: Seal) -> None:
        self.seal = seal
        self._collection = None
        if not chroma.can_embed():
            return
        self._scratch = Scratch()
        copy = self._scratch.path / _FOLDER
        try:
            copy_files(index_folder / _FOLDER / seal.name, copy)
            if _checksum(copy) != seal.checksum:
                raise OSError("it is damaged or was just replaced")
        except OSError as error:
            logger.warning("Searching without Chroma until the next sync: %s", error)
            return
        client = chroma.open_folder(copy)
        weakref.finalize(self, lambda: chroma.can_embed() and client.close())
        self._collection = client.get_collection(chroma.COLLECTION, embedding_function=None)

    def nearest(self, queries: Vectors, count: int) -> list[int] | None:
        """The vector ids near any of the queries, or None if Chroma cannot be asked."""
        if self._collection is None or not chroma.can_embed():
            return None
        found = chroma.nearest_ids(self._collection, queries, count)
        return [int(id_) for ids in found for id_ in ids]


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
