"""The share of gold skills that reach the prompt within a budget, against top-k.

    python -m benchmarks.agent_budget LIBRARY INDEX tasks.jsonl requests.jsonl combined.jsonl

All methods get the same ranking, k, wrapper and token count.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.agent_setup import difference, library_arguments, real_tokens
from benchmarks.tables import print_table
from langchain_dsr import DSRRetriever, SkillLoaderNode, format_skills
from langchain_dsr.agent import LoadedSkill
from langchain_dsr.agent.budget import Budget, Slot
from langchain_dsr.agent.candidates import MUCH_ALIKE
from langchain_dsr.agent.packer import Packer
from langchain_dsr.agent.prompt import instructions
from langchain_dsr.agent.tokens import estimate_tokens
from langchain_dsr.evaluation import load_queries
from langchain_dsr.library import Skill
from langchain_dsr.routing import Ranking

BUDGETS = 2000, 4000, 8000
FORMS = {"whole"}, {"whole", "cut"}, {"whole", "cut", "listed"}


class RanksOnce:
    """A retriever that ranks each query once, for all the methods and budgets."""

    def __init__(self, retriever: DSRRetriever) -> None:
        self._retriever = retriever
        self.rank = lru_cache(1)(retriever.rank)

    def __getattr__(self, name: str) -> object:
        return getattr(self._retriever, name)


def top_k(skills: Sequence[Skill], max_tokens: int) -> list[LoadedSkill]:
    """Each whole skill that still fits, in rank order; then the first that did not, cut to fit."""
    packer = Packer(Budget(max_tokens, estimate_tokens))
    slots = [Slot(skill, "routed") for skill in skills]
    for slot in slots:
        fits = packer.budget.whole(slot).tokens <= packer.room
        packer.add([slot]) if fits else packer.mention(slot, limit=0)
    return packer.budget.visible(packer.finish([]))


def reach(loaded: list[LoadedSkill], gold: dict[str, Skill]) -> list[float]:
    """The share of the gold skills in each of the forms, and then the share of their text."""
    found = [skill for skill in loaded if skill["id"] in gold]
    counts = [sum(skill["shown"] in forms for skill in found) for forms in FORMS]
    read = [skill for skill in found if skill["shown"] != "listed"]
    text = sum(len(skill["text"]) / len(instructions(gold[skill["id"]])) for skill in read)
    return [count / len(gold) for count in [*counts, text]]


def repeats(loaded: list[LoadedSkill], ranking: Ranking) -> bool:
    """Whether the prompt has the text of two skills that are much alike."""
    ids = {skill["id"] for skill in loaded if skill["shown"] != "listed"}
    vectors = ranking.take([skill.id in ids for skill in ranking.skills]).vectors
    return bool((np.triu(vectors @ vectors.T, 1) >= MUCH_ALIKE).any())


def rows(retriever: Any, path: Path, used: list[float]) -> Iterator[list[object]]:
    nodes = {size: SkillLoaderNode(retriever, max_tokens=size, tools=True) for size in BUDGETS}
    shares = defaultdict(list)
    for query in load_queries(path):
        ranking = retriever.rank(query.query, filter=None)
        gold = retriever.get_skills(query.gold)
        for size, node in nodes.items():
            loaded = node({"messages": [query.query]})["skills"]
            used.append(real_tokens()(format_skills(loaded)) / size)
            both = loaded, top_k(ranking.skills[: retriever.k], size)
            shares[size].append([[*reach(each, gold), repeats(each, ranking)] for each in both])
    for size in BUDGETS:
        columns = np.transpose(shares[size])  # (measure, method, query)
        cells = [f"{a.mean():.2f} / {b.mean():.2f}, {difference(a, b)}" for a, b in columns]
        yield [path.stem, size, *cells]


def main() -> None:
    args = library_arguments(__doc__).parse_args()
    retriever = RanksOnce(DSRRetriever.from_directory(args.library, index_dir=args.index))
    used: list[float] = []
    measures = ["Whole", "Whole or cut", "Whole, cut or listed", "Share of text", "Two much alike"]
    print("Ours / top-k, and the difference")
    print_table(
        ["Queries", "Budget", *measures],
        (row for path in args.queries for row in rows(retriever, path, used)),
    )
    over = sum(share > 1 for share in used)
    print(f"By a real tokenizer, {over} of {len(used)} prompts pass the budget.")
    print(f"They use {mean(used):.0%} of it on average, and {max(used):.0%} at most.")


if __name__ == "__main__":
    main()
