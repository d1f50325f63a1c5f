"""Fit the weights of `relevance`, and count its errors at 0.5 in libraries of every size.

    python -m benchmarks.relevance_fit LIBRARY QUERIES WORK

The examples are the five skills selected for each query. Gold skills suit. The best skill for small
talk or an unsuited request does not, nor, outside the large library, does a skill that is not gold.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.routing_setup import LARGE_SETS, QuerySet, query_sets, routing_parser, unlabelled
from benchmarks.tables import print_table
from langchain_dsr import DSRRetriever
from langchain_dsr.routing.relevance import WEIGHTS, RelevanceJudge

# What each kind of example counts for, within a library. A false load costs less than a missed one.
SHARES = {"gold": 1, "not gold": 0.3, "small talk": 0.5, "unsuited": 0.25}
TINY_LIBRARIES = 8


class Example(NamedTuple):
    library: str
    kind: str
    signs: np.ndarray


def examples(library: str, retriever: DSRRetriever, asked: dict[str, set | str]) -> list[Example]:
    """`asked` gives each query its gold ids, or else the kind of request that needs no skill."""
    judge, found = RelevanceJudge(retriever.index.embeddings), []
    for query, gold in asked.items():
        ranking = retriever.rank(query)
        ranking = ranking.take(retriever.select(ranking, 1 if isinstance(gold, str) else 5))
        for skill, signs in zip(ranking.skills, judge.signs(ranking), strict=True):
            kind = gold if isinstance(gold, str) else "gold" if skill.id in gold else "not gold"
            if (library, kind) != ("large", "not gold"):  # there, unlabelled skills suit too
                found.append(Example(library, kind, signs))
    return found


def all_examples(sets: dict[str, QuerySet]) -> Iterator[Example]:
    needless: dict[str, set | str] = dict.fromkeys(unlabelled("small-talk.jsonl"), "small talk")
    needless |= dict.fromkeys(unlabelled("unsuited.jsonl"), "unsuited")
    libraries = {"large": LARGE_SETS, "one-liners": ("pairs", "singles"), "bundled": ("bundled",)}
    for library, names in libraries.items():
        asked = {q.query: set(q.gold) for name in names for q in sets[name].queries}
        yield from examples(library, sets[names[0]].retriever, asked | needless)

    draw = random.Random(0)
    for retriever, queries in [sets["bundled"], sets["singles"]] * TINY_LIBRARIES:
        skills = draw.sample(retriever.invoke("anything", k=999), 3)
        ids = {skill.id for skill in skills}
        models = {"embeddings": retriever.index.embeddings, "ranker": retriever.ranker}
        asked = {q.query: q.gold & ids for q in queries if q.gold & ids}
        asked |= {q.query: "unsuited" for q in draw.sample(queries, 10) if not q.gold & ids}
        asked |= draw.sample(list(needless.items()), 16)
        yield from examples("three skills", DSRRetriever.from_documents(skills, **models), asked)


def fit(found: list[Example]) -> np.ndarray:
    sizes = Counter(example[:2] for example in found)
    shares = np.array([SHARES[e.kind] / sizes[e[:2]] for e in found])
    signed = np.array([e.signs * (1 if e.kind == "gold" else -1) for e in found])
    return minimize(lambda w: shares @ np.logaddexp(0, -signed @ w), np.zeros(len(WEIGHTS))).x


if __name__ == "__main__":
    found = list(all_examples(query_sets(routing_parser(__doc__).parse_args())))
    fitted = fit(found)
    print("fitted:", dict(zip(WEIGHTS, fitted.round(2).tolist(), strict=True)))
    errors = defaultdict(list)
    for library, kind, signs in found:
        suits = np.array([list(WEIGHTS.values()), fitted]) @ signs >= 0
        errors[library, kind].append(suits != (kind == "gold"))
    rows = [[*key, len(wrong), *np.sum(wrong, axis=0)] for key, wrong in sorted(errors.items())]
    print_table(["library", "kind", "examples", "wrong, shipped", "wrong, fitted"], rows)
