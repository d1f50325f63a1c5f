"""False loads and missed loads in libraries of every size, and what follow-ups do to a topic.

python -m benchmarks.agent_loads LIBRARY INDEX tasks.jsonl requests.jsonl
"""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import cycle, pairwise
from pathlib import Path

from benchmarks.agent_setup import library_arguments
from benchmarks.routing_setup import DATA, unlabelled
from benchmarks.tables import print_table
from langchain_dsr import DSRRetriever, SkillLoaderNode, format_skills
from langchain_dsr.evaluation import Query, load_queries
from langchain_dsr.library import bundled_skills, load_library

# Model-written things that people say in the middle of any task.
FOLLOW_UPS = [
    "yes, go on",
    "ok, continue",
    "Sounds good to me",
    "That didn't work",
    "Can you explain the second step?",
    "do the same for the other one",
    "Make it shorter",
    "Sorry, I meant the older version, not the current one",
    "I'm not convinced. Have another look and tell me what you missed.",
    "да, продолжай",
    "好的，继续",
    "Weiter, bitte",
    "Why did you pick this approach?",
    "I get an error on line 14",
    "Show me the final version",
    "Hmm, the output looks wrong to me",
    "Give me an example",
    "What would happen if we skipped the last part?",
    "Wait, go back a step",
    "My colleague says there is a simpler way, what do you think?",
]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)}"


def measure(retriever: DSRRetriever, suited: list[Query], unsuited: list[str]) -> tuple[list, list]:
    node = SkillLoaderNode(retriever, tools=True)

    def turn(text: str, before: dict | None = None) -> dict:
        messages = [*before["messages"], ("ai", "Done."), text] if before else [text]
        return node((before or {}) | {"messages": messages}) | {"messages": messages}

    def ids(state: dict) -> set[str]:
        return {skill["id"] for skill in state["skills"]}

    chat = unlabelled("small-talk.jsonl")
    false = [share([bool(turn(text)["skills"]) for text in group]) for group in (chat, unsuited)]
    states = [turn(query.query) for query in suited]
    nothing = share([not state["skills"] for state in states])
    no_gold = share([not ids(s) & q.gold for s, q in zip(states, suited, strict=True)])

    topics = [(s, q) for s, q in zip(states, suited, strict=True) if ids(s) & q.gold][:60]
    same, kept, arrived, left = [], [], [], []
    for ((state, query), (_, other)), text in zip(pairwise(topics), cycle(FOLLOW_UPS)):
        after = turn(text, state)
        same.append(format_skills(after) == format_skills(state))
        kept.append(ids(state) & query.gold <= ids(after))
        if not other.gold & query.gold:
            moved = ids(turn(other.query, state))
            arrived.append(bool(moved & other.gold))
            left.append(not moved & query.gold)
    return [*false, nothing, no_gold], list(map(share, [same, kept, arrived, left]))


def cases(scratch: Path) -> Iterator[tuple[str, DSRRetriever, list[Query], list[str]]]:
    """The small libraries, each with the requests that it suits and some that it does not."""
    unsuited, bundled = unlabelled("unsuited.jsonl"), load_queries(DATA / "bundled.jsonl")
    three = {"docker-images", "plot-charts", "sql-query-tuning"}
    for name in three:
        shutil.copytree(bundled_skills() / name, scratch / "three" / name)
    near = [query.query for query in bundled if not query.gold & three]
    for library, suited, others in [
        (scratch / "three", [query for query in bundled if query.gold & three], unsuited + near),
        (bundled_skills(), bundled, unsuited),
        (
            DATA / "one-liners/skills.jsonl",
            load_queries(DATA / "one-liners/singles.jsonl"),
            unsuited,
        ),
    ]:
        size = str(len(load_library(library).skills))
        yield size, DSRRetriever.from_directory(library, index_dir=scratch / size), suited, others


def main() -> None:
    args = library_arguments(__doc__).parse_args()
    retriever = DSRRetriever.from_directory(args.library, index_dir=args.index)
    suited = [query for path in args.queries for query in load_queries(path)]
    large = args.library.name, retriever, suited, unlabelled("unsuited.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: measure(*case) for name, *case in [*cases(Path(scratch)), large]}
    headers = [
        ["False: small talk", "False: unsuited", "Missed: nothing loaded", "Missed: no gold skill"],
        ["Follow-up: same bytes", "Follow-up: gold kept", "New topic: in", "Old topic: out"],
    ]
    for number, header in enumerate(headers):
        print_table(["Skills", *header], ([name, *row[number]] for name, row in results.items()))


if __name__ == "__main__":
    main()
