"""BM25 over a skill's name, description and body, and matching of two-word phrases.

Term counts are stored in the catalog and scored as one sparse matrix. They commit with the skills,
and the statistics after any edits equal those of a clean build.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from langchain_dsr.index.catalog import Session
from langchain_dsr.index.terms import PAST_LATIN, non_latin_share, split_terms
from langchain_dsr.library import Skill

Scores = NDArray[np.float32]
Ints = NDArray[np.integer]

# BM25F. A word in the name counts as twelve in the body, and saturation is slow to match.
FIELD_WEIGHTS = (12.0, 4.0, 1.0)
LENGTH_PENALTIES = (0.5, 0.5, 0.98)
SATURATION = 10.0

_POSTING = np.dtype([("term", "<u4"), ("counts", "u1", 3)])


class TermWriter:
    """Stores a skill's terms, and numbers the ones that are new."""

    def __init__(self, db: Session) -> None:
        self._db = db
        self._ids: dict[str, int] = {}

    def write(self, record: int, skill: Skill) -> None:
        fields = [split_terms(text) for text in (skill.name, skill.description, skill.body)]
        terms = [term for field in fields for term in field]
        if unseen := sorted(set(terms).difference(self._ids)):
            self._db.executemany("INSERT OR IGNORE INTO terms VALUES (NULL, ?)", zip(unseen))
            self._ids |= _term_ids(self._db, unseen)
        sequence = np.fromiter(map(self._ids.__getitem__, terms), "<u4", len(terms))

        distinct, positions = np.unique(sequence, return_inverse=True)
        field_of = np.repeat(np.arange(3), list(map(len, fields)))
        counts = np.bincount(positions * 3 + field_of, minlength=3 * len(distinct))
        postings = np.empty(len(distinct), _POSTING)
        postings["term"], postings["counts"] = distinct, counts.reshape(-1, 3).clip(max=255)
        self._db.execute("INSERT INTO postings VALUES (?, ?)", (record, postings.tobytes()))
        self._db.execute("INSERT INTO sequences VALUES (?, ?)", (record, sequence.tobytes()))


class QueryTerms(NamedTuple):
    """The terms of a query's parts."""

    sequences: Sequence[Ints]  # each part's term ids in order; 0 for a term that no skill has
    terms: Ints  # the distinct ids that some skill has
    in_part: NDArray[np.bool_]  # (parts, terms); a repeated word is no more evidence
    non_latin: float  # the share of the first part's terms in other scripts


class Lexicon:
    """The BM25 weight of every term in every live skill, with rows in order of record.

    Attributes:
        non_latin: The share of each skill's terms that are in other scripts.
    """

    def __init__(self, db: Session) -> None:
        select = "SELECT counts FROM live JOIN postings USING (record) ORDER BY record"
        packed, ends = bytearray(), [0]
        for (blob,) in db.execute(select):
            packed += blob
            ends.append(len(packed) // _POSTING.itemsize)
        postings = np.frombuffer(packed, _POSTING)
        starts = np.array(ends, dtype=np.int32)
        shape = len(ends) - 1, int(postings["term"].max(initial=0)) + 1
        terms = postings["term"].astype(np.int32)

        select = "SELECT id FROM terms WHERE term >= ? AND +id < ?"
        is_non_latin = np.zeros(shape[1], np.float32)
        is_non_latin[[id_ for (id_,) in db.execute(select, (PAST_LATIN, shape[1]))]] = 1

        frequency = np.zeros(len(postings), np.float32)
        non_latin, total = np.zeros((2, shape[0]), np.float32)
        for field, (weight, penalty) in enumerate(
            zip(FIELD_WEIGHTS, LENGTH_PENALTIES, strict=True)
        ):
            counts = sparse.csr_array(
                (postings["counts"][:, field].astype("f4"), terms, starts), shape
            )
            lengths = counts.sum(axis=1)
            non_latin += counts @ is_non_latin
            total += lengths
            relative = lengths * len(lengths) / max(lengths.sum(), 1)
            counts.data *= np.repeat(weight / (1 - penalty + penalty * relative), np.diff(starts))
            frequency += counts.data
        del packed, postings, counts  # a large library's peak memory is here
        frequency /= frequency + SATURATION
        self.non_latin: Scores = non_latin / total.clip(min=1)

        self._weights = sparse.csr_array((frequency, terms, starts), shape).tocsc()
        self._skills_with = np.diff(self._weights.indptr)
        rarity = (shape[0] - self._skills_with + 0.5) / (self._skills_with + 0.5)
        self.idf: Scores = np.log1p(rarity).astype(np.float32)

    def read(self, db: Session, parts: Sequence[str]) -> QueryTerms:
        """Find the terms of a query's parts."""
        split = [split_terms(part) for part in parts]
        found = _term_ids(db, list({term for part in split for term in part}))
        # The catalog also numbers the terms of deleted and of not yet published skills.
        ids = {t: i for t, i in sorted(found.items()) if i < len(self.idf) and self._skills_with[i]}
        sequences = [np.array([ids.get(term, 0) for term in part], np.int64) for part in split]
        terms = np.fromiter(ids.values(), np.int64)
        in_part = np.stack([np.isin(terms, sequence) for sequence in sequences])
        return QueryTerms(sequences, terms, in_part, non_latin_share(split[0]))

    def scores(self, query: QueryTerms) -> Scores:
        """BM25, as (parts, skills)."""
        weights = query.in_part * self.idf[query.terms]
        return np.ascontiguousarray((self._weights[:, query.terms] @ weights.T).T)

    def strongest_term(self, query: QueryTerms, rows: Ints) -> Scores:
        """The most that one term adds to each score, as (parts, rows)."""
        matched = self._weights[:, query.terms][rows].toarray() * self.idf[query.terms]
        return np.stack([matched[:, part].max(axis=1, initial=0) for part in query.in_part])

    def sequences(self, db: Session, records: Sequence[int]) -> list[Ints]:
        """These skills' term ids, in the order of their text."""
        stored = dict(db.among("SELECT record, terms FROM sequences WHERE record IN", records))
        return [np.frombuffer(stored[record], "<u4").astype(np.int64) for record in records]

    def phrases(self, query: QueryTerms, sequences: list[Ints]) -> Scores:
        """The weight of the pairs of neighbouring terms that both have, as (parts, skills).

        A pair weighs more the fewer of these skills have it.
        """
        per_part = [_pairs(sequence) for sequence in query.sequences]
        pairs = np.unique(np.concatenate(per_part))
        is_asked = np.zeros(len(self.idf), bool)
        is_asked[query.terms] = True
        in_skill = np.zeros((len(pairs), len(sequences)), np.float32)
        for column, sequence in enumerate(sequences if len(pairs) else ()):
            found = _pairs(sequence * is_asked[sequence])
            at = np.searchsorted(pairs, found).clip(max=len(pairs) - 1)
            in_skill[at[pairs[at] == found], column] = 1
        rarity = np.log((len(sequences) + 1) / (in_skill.sum(axis=1) + 1))
        return np.stack([np.isin(pairs, part) * rarity for part in per_part]) @ in_skill


def _pairs(sequence: Ints) -> Ints:
    first, second = sequence[:-1], sequence[1:]
    return (first << 32 | second)[(first > 0) & (second > 0)]


def _term_ids(db: Session, terms: Sequence[str]) -> dict[str, int]:
    return dict(db.among("SELECT term, id FROM terms WHERE term IN", terms))
