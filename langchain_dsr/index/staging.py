"""Put skills and their vectors into the catalog, where readers do not see them yet."""

import json
from collections.abc import Sequence
from hashlib import sha256

from langchain_core.embeddings import Embeddings

from langchain_dsr.index.catalog import Session
from langchain_dsr.index.lexical import TermWriter
from langchain_dsr.library import Skill
from langchain_dsr.models.embeddings import Vectors, embed_skills


def skill_text(skill: Skill, body_characters: int) -> str:
    """A skill as the models read it, in SkillRouter's format."""
    return f"{skill.name} | {skill.description[:500]} | {skill.body[:body_characters]}"


def embedded_text(skill: Skill) -> str:
    return skill_text(skill, 8000)


def stage_skill(db: Session, terms: TermWriter, skill: Skill, vector: Vectors | None) -> int:
    """Store a skill unless it is stored already, and return its record."""
    stored = skill.model_dump_json(exclude={"source"})
    vector_key = _digest(embedded_text(skill).encode() if vector is None else vector.tobytes())
    key = _digest((vector_key + stored).encode())
    if row := db.execute("SELECT id FROM records WHERE key = ?", (key,)).fetchone():
        return row[0]
    fields = json.dumps(skill.fields | {"source": ""})  # the source can change without the record
    (record,) = db.execute(
        "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id",
        (key, vector_key, skill.id, skill.name, skill.routed, fields),
    ).fetchone()
    db.execute("INSERT INTO texts VALUES (?, ?)", (record, stored))
    terms.write(record, skill)
    if vector is not None:
        _store_vectors(db, [vector_key], vector[None])
    return record


def lacking_vectors(db: Session, records: Sequence[int]) -> list[tuple[str, int]]:
    """Each vector that the records need and the catalog lacks: its key, and one such record."""
    select = """SELECT vector_key, id FROM records
        WHERE vector_key NOT IN (SELECT key FROM vectors) AND id IN"""
    return list(dict(db.among(select, records).fetchall()).items())


def stage_vectors(db: Session, embeddings: Embeddings, lacking: Sequence[tuple[str, int]]) -> None:
    """Embed one batch and commit it."""
    skills = db.skills(record for _, record in lacking)
    vectors = embed_skills(embeddings, [embedded_text(skills[record]) for _, record in lacking])
    _store_vectors(db, [key for key, _ in lacking], vectors)
    db.commit()


def _store_vectors(db: Session, keys: list[str], vectors: Vectors) -> None:
    rows = zip(keys, (vector.astype("<f4").tobytes() for vector in vectors), strict=True)
    db.executemany("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?)", rows)


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]
