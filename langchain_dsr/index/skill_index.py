"""An index folder: sync it, and read it."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock
from langchain_core.embeddings import Embeddings

from langchain_dsr.errors import DSRError
from langchain_dsr.index.catalog import Catalog, Session
from langchain_dsr.index.identity import EmbedderCheck
from langchain_dsr.index.lexical import Ints
from langchain_dsr.index.scratch import Scratch, copy_files
from langchain_dsr.index.snapshot import Snapshot, renew_snapshot
from langchain_dsr.index.sources import Source, file_stamp
from langchain_dsr.index.sync import SyncReport, report_if_current, sync_catalog
from langchain_dsr.index.view import Mask, View
from langchain_dsr.library import Filter
from langchain_dsr.models.embeddings import Vectors

logger = logging.getLogger(__name__)

# Under a narrower filter, the nearest vectors would mostly be ones that it hides.
_BROAD_FILTER = 0.5


class SkillIndex:
    """The catalog and what derives from it. Any number of threads and processes may share one.

    Args:
        folder: Where it is kept; None for a temporary folder.
        embeddings: The embedder, which must be the one that built it.
        source: The library; None to read the index as it is.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None, embeddings: Embeddings, source: Source | None
    ) -> None:
        self.embeddings = embeddings
        self.source = source
        self.catalog = Catalog(Path(folder).expanduser().resolve()) if folder else self._private()
        self._embedder = EmbedderCheck(embeddings, self.catalog.folder)
        self._view: View | None = None
        self._snapshot: Snapshot | None = None
        # By process: a fork may happen while another thread holds the lock.
        self._locks: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)

    def sync(self, *, replace: bool = False) -> SyncReport:
        """Take in the library's adds, edits, renames and deletes.

        Args:
            replace: Go on even if the index holds another library.
        """
        if self.source is None:
            raise DSRError("This index was opened without its library. Use from_directory to sync.")
        try:
            report = self._sync(self.source, replace)
        except OSError as error:
            raise DSRError(
                f"The index at {self.catalog.folder} cannot be written: {error}. "
                "Free some disk space or choose another folder; finished work is kept."
            ) from error
        if report.left_out:
            first = report.left_out[0]
            logger.warning(
                "%d skill files were left out, such as %r: %s. `dsr doctor` lists them.",
                len(report.left_out),
                first.path,
                first.cause,
            )
        return report

    def __deepcopy__(self, memo: object) -> Self:
        return self  # copies of a retriever share its index

    def exclusive(self) -> AbstractContextManager[bool]:
        """Keep this process's other threads out."""
        return self._locks[os.getpid()]

    @contextmanager
    def reading(self) -> Iterator[tuple[Session, View]]:
        """One consistent state of the index, with all that other processes have synced."""
        # Threads take turns: overlapping reads would keep a syncing process from committing.
        with self.exclusive(), self.catalog.session() as db:
            db.execute("BEGIN")
            generation = db.get("generation")
            if generation is None:
                raise DSRError(
                    f"The index at {self.catalog.folder} is not finished. Run `dsr index` again."
                )
            if self._view is None or self._view.generation != generation:
                self._view = None  # frees the old one first
                self._embedder.verify(db.get("embedder"))
                self._view = View(db)
            yield db, self._view

    def version(self) -> str:
        """A text that changes with the catalog and costs no lock, or "" just after a change."""
        return file_stamp(self.catalog.path)

    def nearest(self, view: View, queries: Vectors, count: int, allowed: Mask) -> Ints:
        """Allowed rows, among them each query's `count` nearest. Call it while reading."""
        is_near = np.zeros(len(view), bool)
        unseen = allowed
        if (share := allowed.mean()) >= _BROAD_FILTER:
            # A margin for what the filter hides and what was deleted since the snapshot.
            asked = min(int(1.25 * count / share), 2 * len(view))
            found, seen = self._ask_chroma(view, queries, asked)
            # It falls short when the filter hides a query's own topic; then all rows are scanned.
            if found and all(np.count_nonzero(own & allowed) >= count for own in found):
                is_near, unseen = np.any(found, axis=0), allowed & ~seen
        rows = np.flatnonzero(unseen)
        if len(rows) > count:
            is_most = len(rows) > len(view) / 4  # then a copy costs more than the spare products
            scores = (
                (queries @ view.vectors.T)[:, rows] if is_most else queries @ view.vectors[rows].T
            )
            rows = rows[np.argpartition(-scores, count, axis=1)[:, :count]]
        is_near[rows] = True
        return np.flatnonzero(is_near & allowed)

    def catch_up(self, queries: Vectors, filter: Filter | None) -> None:
        """Before a search, take in what others have written to a Chroma store behind the index."""

    def was_stale(self, ids: Sequence[str]) -> bool:
        """After a search, catch up if these skills have changed in such a store, and say so."""
        return False

    def _ask_chroma(self, view: View, queries: Vectors, count: int) -> tuple[list[Mask], Mask]:
        """The rows that Chroma finds for each query, if there is one to ask, and all it knows."""
        if view.seal and (self._snapshot is None or self._snapshot.seal != view.seal):
            self._snapshot = Snapshot(self.catalog.folder, view.seal)
        found = self._snapshot.nearest(queries, count) if self._snapshot and view.seal else []
        return [np.isin(view.vector_ids, ids) for ids in found], view.in_snapshot

    def _sync(self, source: Source, replace: bool) -> SyncReport:
        if self.catalog.path.exists() and not os.access(self.catalog.folder, os.W_OK):
            with self.catalog.session() as db:
                if report := report_if_current(db, source):
                    return report
            # A read-only index has fallen behind its library, so go on with a private copy.
            shared, private = self.catalog.folder, self._private()
            copy_files(shared, private.folder)
            self.catalog = private

        self.catalog.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.catalog.folder / "sync.lock"), self.catalog.session(create=True) as db:
            self._embedder.verify_label(db.get("embedder"))
            report = sync_catalog(db, self.catalog.folder, source, self._embedder, replace=replace)
            self._derive(db, replace)
        return report

    def _derive(self, db: Session, replace: bool) -> None:
        """Bring Chroma up to date with the catalog."""
        renew_snapshot(db, self.catalog.folder)

    def _private(self) -> Catalog:
        self._scratch = Scratch()
        return Catalog(self._scratch.path / "index")


class ScannedIndex(SkillIndex):
    """A temporary index that scans its vectors, for skills that another store already holds."""

    def __init__(self, embeddings: Embeddings, source: Source | None) -> None:
        super().__init__(None, embeddings, source)

    def sync(self, *, replace: bool = False) -> SyncReport:
        return super().sync(replace=True)  # it is only a copy

    def _derive(self, db: Session, replace: bool) -> None:
        pass
