"""What a process keeps in memory of one generation of the catalog."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_dsr.index.catalog import Session
from langchain_dsr.index.lexical import Ints, Lexicon
from langchain_dsr.index.snapshot import Seal
from langchain_dsr.library import Filter, Skill, compile_filter
from langchain_dsr.models.embeddings import Vectors

Mask = NDArray[np.bool_]

_CACHED_FILTERS = 256
_LIVE = "FROM live JOIN records ON records.id = live.record"


class View:
    """The live skills, one row each. Their texts stay in the catalog."""

    def __init__(self, db: Session) -> None:
        self.generation: str = db.get("generation")
        self.roots: list[str] = db.get("roots")
        self.seal = Seal(*seal) if (seal := db.get("snapshot")) else None
        rows = db.execute(
            f"SELECT record, skill_id, name, routed, root, source, fields {_LIVE} ORDER BY record"
        ).fetchall()
        columns = list(zip(*rows, strict=True)) or [()] * 7
        self.records = np.array(columns[0], np.int64)
        self.ids: Sequence[str] = columns[1]
        self.names: Sequence[str] = columns[2]
        self.routed: Mask = np.array(columns[3], bool)
        self._roots, self._sources, self._fields = columns[4:]
        self.row_of = {id_: row for row, id_ in enumerate(self.ids)}
        self.vector_ids, self.vectors = _load_vectors(db, len(rows))
        self.in_snapshot: Mask = np.isin(self.vector_ids, db.get("snapshot_ids") or [])
        self.lexicon = Lexicon(db)
        self._masks: dict[str, Mask] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def root(self, row: int) -> str:
        return self.roots[self._roots[row]]

    def skills(self, db: Session, rows: Sequence[int] | Ints) -> list[Skill]:
        """The skills in these rows, as they were indexed."""
        records = self.records[list(rows)].tolist()
        stored = db.skills(records)
        return [
            stored[record].model_copy(update={"source": self._source(row)})
            for record, row in zip(records, rows, strict=True)
        ]

    def matching(self, filter: Filter | None) -> Mask:
        """Which rows pass the filter."""
        test, key = compile_filter(filter), repr(filter)
        if not filter:
            return np.ones(len(self), bool)
        mask = self._masks.get(key)
        if mask is None:
            if len(self._masks) >= _CACHED_FILTERS:
                self._masks.clear()
            mask = self._masks[key] = np.fromiter(map(test, self._parsed_fields), bool, len(self))
        return mask

    @cached_property
    def rows_by_name(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.names):
            rows.setdefault(name.casefold(), []).append(row)
        return rows

    @cached_property
    def id_order(self) -> Ints:
        """Each row's place by id. It breaks ties, since rows follow the history of edits."""
        return np.argsort(sorted(range(len(self)), key=self.ids.__getitem__))

    @cached_property
    def center(self) -> Vectors:
        """What all skills have in common. It is shrunk, so that a lone skill is not its center."""
        return (self.vectors.sum(axis=0, dtype=np.float64) / (len(self) + 1)).astype(np.float32)

    @cached_property
    def _parsed_fields(self) -> list[dict[str, Any]]:
        parsed = map(json.loads, self._fields)
        return [fields | {"source": self._source(row)} for row, fields in enumerate(parsed)]

    def _source(self, row: int) -> str:
        return self.root(row) + self._sources[row]


def _load_vectors(db: Session, count: int) -> tuple[Ints, Vectors]:
    select = f"SELECT vectors.id, vector {_LIVE} JOIN vectors ON vectors.key = vector_key"
    ids, packed = [], bytearray()
    for id_, vector in db.execute(f"{select} ORDER BY record"):
        ids.append(id_)
        packed += vector
    return np.array(ids, np.int64), np.frombuffer(packed, "<f4").reshape(count, -1 if count else 0)
