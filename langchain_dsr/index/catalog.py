"""The SQLite file that is the truth of an index.

Records and vectors are staged in small transactions, so an interrupted sync keeps its work.
Readers see only the `live` table, which changes in one transaction when a sync is complete.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langchain_dsr.errors import DSRError
from langchain_dsr.library import Skill

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS terms (id INTEGER PRIMARY KEY, term TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, vector_key TEXT NOT NULL,
    skill_id TEXT NOT NULL, name TEXT NOT NULL, routed INTEGER NOT NULL, fields TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS texts (record INTEGER PRIMARY KEY, skill TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS postings (record INTEGER PRIMARY KEY, counts BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sequences (record INTEGER PRIMARY KEY, terms BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, stamp TEXT NOT NULL, found TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS live (
    record INTEGER PRIMARY KEY, root INTEGER NOT NULL, source TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Session:
    """One connection to the catalog."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute = connection.execute
        self.executemany = connection.executemany
        self.commit = connection.commit

    def get(self, key: str) -> Any:
        """A value from `meta`, or None."""
        row = self.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, key: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def among(self, select: str, values: Iterable[str | int]) -> sqlite3.Cursor:
        """Run a statement that ends in IN, over any number of values."""
        return self.execute(
            f"{select} (SELECT value FROM json_each(?))", (json.dumps(list(values)),)
        )

    def skills(self, records: Iterable[int]) -> dict[int, Skill]:
        """The stored skills by record, without their sources."""
        rows = self.among("SELECT record, skill FROM texts WHERE record IN", records)
        return {record: Skill.model_validate_json(skill) for record, skill in rows}


class Catalog:
    """Opens a connection for each use, so threads and forked workers share nothing.

    The journal is SQLite's rollback journal: a write-ahead log cannot be read from a read-only
    mount or copied as one file.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "catalog.sqlite3"

    @contextmanager
    def session(self, *, create: bool = False) -> Iterator[Session]:
        """Connect, and commit at the end unless there was an error."""
        uri = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=120)) as connection, connection:
                version = connection.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT_VERSION:
                    raise DSRError(
                        f"The index at {self.folder} has format {version}, and this release reads "
                        f"format {FORMAT_VERSION}. Upgrade langchain-dsr."
                    )
                if version == 0 and create:
                    connection.executescript(_SCHEMA)
                yield Session(connection)
        except sqlite3.Error as error:
            raise DSRError(
                f"The index at {self.folder} cannot be used: {error}. {_remedy(error)}"
            ) from error


def _remedy(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return "Free some disk space and run it again; finished work is kept."
    if name.startswith("SQLITE_BUSY"):
        return "Another process has held it for two minutes; try again."
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
        return "Check the path and its permissions, or build it with `dsr index`."
    return "Delete the folder and index the library again."
