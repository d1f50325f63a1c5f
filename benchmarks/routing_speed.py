"""Time indexing beside the stock stack's, then syncing and querying through every interface.

    python -m benchmarks.routing_speed LIBRARY QUERIES WORK

First indexing is timed on a random sample of the library. The rest uses the whole library, one of
whose files is edited and put back, and the one-line skills. Run `benchmarks.routing` first: it
fills the peers' store.
"""

import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.graph import START, StateGraph

from benchmarks.peers import as_documents, fill_chroma, minilm
from benchmarks.routing_setup import DATA, open_large, routing_parser
from benchmarks.tables import print_table
from langchain_dsr import DSRCompressor, DSRRetriever, SkillLoaderNode, SkillState
from langchain_dsr.evaluation import load_queries
from langchain_dsr.library import load_library
from langchain_dsr.routing import HybridRanker

PEER_SEARCH = """
from langchain_chroma import Chroma
from langchain_huggingface import HuggingFaceEmbeddings

model = HuggingFaceEmbeddings(
    model_name="sentence-transformers/all-MiniLM-L6-v2", model_kwargs={{"local_files_only": True}}
)
Chroma(embedding_function=model, persist_directory={folder!r}).similarity_search("chart revenue")
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def first_indexing(library: Path, sample: int) -> Iterator[list[object]]:
    minilm()  # every method is timed with torch imported
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "library")
        for file in random.Random(0).sample(sorted(library.rglob("SKILL.md")), sample):
            shutil.copytree(file.parent, root / file.parent.relative_to(library))
        stock = seconds(
            lambda: fill_chroma(as_documents(load_library(root).skills), Path(folder, "c"))
        )
        yield ["stock stack", f"{sample / stock:.0f}", ""]
        for preset in ("default", "fast"):
            ours = seconds(
                partial(DSRRetriever.from_directory, root, Path(folder, preset), preset=preset)
            )
            yield [preset, f"{sample / ours:.0f}", f"{stock / ours:.1f}x"]


def upkeep(retriever: DSRRetriever, library: Path, work: Path) -> Iterator[list[object]]:
    def python(*words: object) -> Callable[[], object]:
        line = [sys.executable, *map(str, words)]
        return partial(subprocess.run, line, check=True, capture_output=True)

    command, index = partial(python, "-m", "langchain_dsr"), retriever.index.catalog.folder

    yield ["sync, nothing changed", seconds(retriever.sync)]
    file = next(library.rglob("SKILL.md"))
    original = file.read_bytes()
    try:
        file.write_bytes(original.replace(b"description:", b"description: %f" % time.time(), 1))
        yield ["sync, one file edited", seconds(retriever.sync)]
        yield ["the first query after it", seconds(lambda: retriever.invoke("chart revenue"))]
    finally:
        file.write_bytes(original)
        retriever.sync()
    command("search", "warm up")()
    search = "search", "chart revenue"
    yield ["`dsr --help`", seconds(command("--help"))]
    yield ["`dsr index`, nothing changed", seconds(command("index", library, "--index", index))]
    yield ["`dsr search`, 25 skills", seconds(command(*search))]
    yield ["`dsr search --index`", seconds(command(*search, "--index", index))]
    yield [
        "`dsr search --skills --index`",
        seconds(command(*search, "--skills", library, "--index", index)),
    ]
    peer = python("-c", PEER_SEARCH.format(folder=str(work / "peers")))
    peer()
    yield ["a script that asks langchain-chroma once", seconds(peer)]


def interfaces(retriever: DSRRetriever, queries: list[str]) -> dict[str, float]:
    async def one_by_one() -> None:
        for query in queries:
            await retriever.ainvoke(query)

    graph = StateGraph(SkillState).add_node("skills", SkillLoaderNode(retriever))
    node = graph.add_edge(START, "skills").compile()
    compressor = DSRCompressor(embeddings=retriever.index.embeddings, ranker=retriever.ranker)
    found = [retriever.invoke(query, k=20) for query in queries]
    retriever.rank("warm up")
    unranked = retriever.model_copy(update={"ranker": HybridRanker()})
    ways: dict[str, Callable[[], object]] = {
        "`invoke`": lambda: list(map(retriever.invoke, queries)),
        "`invoke`, no reranking model": lambda: list(map(unranked.invoke, queries)),
        "`ainvoke`": lambda: asyncio.run(one_by_one()),
        "`batch`": lambda: retriever.batch(queries),
        "`invoke`, filtered": lambda: [retriever.invoke(q, filter={"x": None}) for q in queries],
        "`explain`": lambda: list(map(retriever.explain, queries)),
        "graph node": lambda: [node.invoke({"messages": [("user", q)]}) for q in queries],
        "compressor, 20 documents": lambda: list(
            map(compressor.compress_documents, found, queries)
        ),
        "MiniLM top-k of those 20": lambda: [
            InMemoryVectorStore.from_documents(documents, minilm()).similarity_search(query, 5)
            for documents, query in zip(found, queries, strict=True)
        ],
    }
    times = {}
    for name, work in ways.items():
        retriever.ranker.reranker.remembered.clear()
        times[name] = 1000 * seconds(work) / len(queries)
    return times


if __name__ == "__main__":
    parser = routing_parser(__doc__)
    parser.add_argument("--sample", type=int, default=2000)
    arguments = parser.parse_args()
    indexing = first_indexing(arguments.library, arguments.sample)
    print_table(["first indexing", "skills a second", "against the stock stack"], indexing)

    large = open_large(arguments)
    print_table(["", "seconds"], upkeep(large, arguments.library, arguments.work))

    small = DSRRetriever.from_directory(
        DATA / "one-liners/skills.jsonl", arguments.work / "default-one"
    )
    columns = {
        f"{size}, {file.stem}": interfaces(retriever, [q.query for q in load_queries(file)[-20:]])
        for size, retriever, file in [
            ("160 skills", small, DATA / "one-liners/pairs.jsonl"),
            ("whole library", large, arguments.queries / "requests.jsonl"),
            ("whole library", large, arguments.queries / "tasks.jsonl"),
        ]
    }
    ways = next(iter(columns.values()))
    table = [[way, *(f"{column[way]:.0f}" for column in columns.values())] for way in ways]
    print_table(["mean ms a query", *columns], table)
