"""Bring a catalog up to date with its library: read, embed, then publish in one step."""

import json
import uuid
from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from langchain_dsr.errors import DSRError
from langchain_dsr.index.catalog import Session
from langchain_dsr.index.identity import EmbedderCheck
from langchain_dsr.index.lexical import TermWriter
from langchain_dsr.index.sources import Item, Source
from langchain_dsr.index.staging import lacking_vectors, stage_skill, stage_vectors
from langchain_dsr.library import Notice
from langchain_dsr.library.loader import Claims
from langchain_dsr.progress import batches

_SKILLS_PER_COMMIT = 250
_VECTORS_PER_COMMIT = 64
_SPARE_VECTORS = 10_000  # kept unused, so that switching branches and back embeds nothing


@dataclass(frozen=True)
class SyncReport:
    """What a sync did. `left_out` names the files that were skipped or shadowed."""

    skills: int
    added: int
    changed: int
    removed: int
    embedded: int
    left_out: list[Notice]


class Entry(NamedTuple):
    """A staged skill. Its source is relative to its root."""

    record: int
    id: str
    name: str
    root: int
    source: str


class Plan(NamedTuple):
    """The live skills before and after a sync, and every record that a file still holds."""

    before: set[Entry]
    live: set[Entry]
    staged: list[int]
    left_out: list[Notice]

    def report(self, embedded: int) -> SyncReport:
        old, new = ({e.id: e.record for e in entries} for entries in (self.before, self.live))
        changed = sum(old.get(id_, record) != record for id_, record in new.items())
        added, removed = len(new.keys() - old.keys()), len(old.keys() - new.keys())
        return SyncReport(len(new), added, changed, removed, embedded, self.left_out)


def sync_catalog(
    db: Session, folder: Path, source: Source, embedder: EmbedderCheck, *, replace: bool
) -> SyncReport:
    """Sync. The caller holds the index's lock."""
    items = list(source.items())
    _read(db, source.roots, _unread(db, items))
    plan = _plan(db, source.roots, items)
    if not plan.live and not source.may_be_empty:
        raise _empty_error(source, plan.left_out)
    if not replace:
        _refuse_other_library(db, folder, source.roots, plan)

    lacking = lacking_vectors(db, [entry.record for entry in plan.live])
    if lacking:
        embedder.adopt(db)
    for batch in batches(lacking, _VECTORS_PER_COMMIT, "Embedding", "skill"):
        stage_vectors(db, embedder.embeddings, batch)

    if plan.live != plan.before or db.get("roots") != source.roots:
        _publish(db, source.roots, items, plan)
    return plan.report(embedded=len(lacking))


def report_if_current(db: Session, source: Source) -> SyncReport | None:
    """What a sync would report if it has nothing to write; otherwise None."""
    items = list(source.items())
    if db.get("roots") != source.roots or _unread(db, items):
        return None
    plan = _plan(db, source.roots, items)
    return plan.report(embedded=0) if plan.live == plan.before else None


def _unread(db: Session, items: list[Item]) -> list[Item]:
    stamps = dict(db.execute("SELECT key, stamp FROM items"))
    return [item for item in items if not item.stamp or stamps.get(item.key) != item.stamp]


def _read(db: Session, roots: list[str], items: list[Item]) -> None:
    db.execute("PRAGMA cache_spill = OFF")  # a spill would lock readers out until the commit
    terms = TermWriter(db)
    for batch in batches(items, _SKILLS_PER_COMMIT, "Reading", "file"):
        for item in batch:
            entries, skipped = [], []
            for found in item.read():
                if not isinstance(found, Notice):
                    record = stage_skill(db, terms, found, item.vector() if item.vector else None)
                    relative = found.source.removeprefix(roots[item.root])
                    entries.append(Entry(record, found.id, found.name, item.root, relative))
                    if len(entries) % _SKILLS_PER_COMMIT == 0:  # a pool is one item
                        db.commit()
                elif found.kind == "skipped":
                    skipped.append(found)
            row = item.key, item.stamp, json.dumps([entries, skipped])
            db.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", row)
        db.commit()


def _plan(db: Session, roots: list[str], items: list[Item]) -> Plan:
    select = "SELECT record, skill_id, name, root, source FROM live JOIN records ON id = record"
    plan = Plan(set(map(Entry._make, db.execute(select))), set(), [], [])
    found = dict(db.execute("SELECT key, found FROM items"))
    claims = Claims()
    for item in items:
        entries, skipped = json.loads(found[item.key])
        plan.left_out.extend(map(Notice._make, skipped))
        for entry in map(Entry._make, entries):
            plan.staged.append(entry.record)
            source = roots[entry.root] + entry.source
            if lost := claims.claim(entry.root, entry.id, entry.name, source):
                plan.left_out.append(lost)
            else:
                plan.live.add(entry)
    return plan


def _empty_error(source: Source, notices: list[Notice]) -> DSRError:
    where = ", ".join(source.roots) or "the documents"
    if notices:
        first = notices[0]
        return DSRError(f"No skill in {where} could be read. {first.path}: {first.cause}.")
    return DSRError(
        f"There are no skills in {where}. Add one: a folder with a SKILL.md, a markdown file, "
        "a JSONL pool or a document with text."
    )


def _refuse_other_library(db: Session, folder: Path, roots: list[str], plan: Plan) -> None:
    """Other roots are the same library if they add to it, or hold most of the same skills."""
    old_roots = db.get("roots") or []
    dropped = set(old_roots) - set(roots)
    if old_roots == roots == [""]:  # documents have no root, so their ids must tell
        lost: Sized = {e.id for e in plan.before} - {e.id for e in plan.live}
    else:
        lost = {e.record for e in plan.before} - {e.record for e in plan.live} if dropped else set()
    has_moved = not any(root and Path(root).exists() for root in dropped)
    if len(lost) > len(plan.before) * (0.5 if has_moved else 0.1):
        raise DSRError(
            f"The index at {folder} holds another library ({', '.join(old_roots) or 'documents'}),"
            f" and would lose {len(lost):,} of its {len(plan.before):,} skills. "
            "Use another index folder, or pass replace=True (--replace)."
        )


def _publish(db: Session, roots: list[str], items: list[Item], plan: Plan) -> None:
    db.among("DELETE FROM live WHERE record IN", (e.record for e in plan.before - plan.live))
    rows = ((entry.record, entry.root, entry.source) for entry in plan.live - plan.before)
    db.executemany("INSERT INTO live VALUES (?, ?, ?)", rows)
    db.among("DELETE FROM items WHERE key NOT IN", (item.key for item in items))
    unused = [id_ for (id_,) in db.among("SELECT id FROM records WHERE id NOT IN", plan.staged)]
    db.among("DELETE FROM records WHERE id IN", unused)
    for table in ("texts", "postings", "sequences"):
        db.among(f"DELETE FROM {table} WHERE record IN", unused)
    db.execute(
        """DELETE FROM vectors WHERE id IN (
            SELECT id FROM vectors WHERE key NOT IN (SELECT vector_key FROM records)
            ORDER BY id DESC LIMIT -1 OFFSET ?)""",
        (_SPARE_VECTORS,),
    )
    db.set("roots", roots)
    db.set("generation", uuid.uuid4().hex)
    db.commit()
