"""Kill indexing at random moments, then compare the next open with a clean build.

    python -m benchmarks.crashes --kills 100

Even rounds kill a first indexing and odd rounds a sync after many edits. Skills and vectors are
synthetic; the catalog and Chroma are real.
"""

import argparse
import multiprocessing
import random
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.synthetic import WordEmbeddings, made_up_text, write_library, write_skill
from langchain_dsr import DSRRetriever

# A fork of a process that has imported everything and run nothing starts in milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["chromadb", "langchain_dsr.retriever", "benchmarks.synthetic"])


def answers(library: Path, index: Path) -> tuple[list[list[str]], int]:
    """Open the index; return what it answers, and how many skills it had to embed."""
    embeddings = WordEmbeddings()
    retriever = DSRRetriever.from_directory(library, index, embeddings=embeddings, reranker=None)
    found = retriever.batch([made_up_text(seed, 8) for seed in range(0, 200, 10)])
    return [[document.id or "" for document in one] for one in found], len(embeddings.embedded)


def stored_vectors(index: Path) -> int:
    with suppress(sqlite3.Error), closing(sqlite3.connect(index / "catalog.sqlite3")) as db:
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]
    return 0


def run_for(library: Path, index: Path, seconds: float | None) -> float:
    process = PROCESSES.Process(target=answers, args=(library, index))
    process.start()
    start = time.perf_counter()
    process.join(seconds)
    process.kill()
    process.join()
    return time.perf_counter() - start


def kill_and_check(work: Path, kills: int, skills: int) -> Counter[str]:
    """Count the rounds by how far they had come. Raises if one ends differently from the rest."""
    library = work / "library"
    write_library(library, skills)
    answers(library, work / "before-edits")
    for number in range(0, skills, 4):
        write_skill(library, f"s{number}", made_up_text(f"edit {number}", 8))
        shutil.rmtree(library / f"s{number + 1}", ignore_errors=True)
    expected, _ = answers(library, work / "clean")

    def start_from(round_: int) -> Path:
        shutil.rmtree(work / "index", ignore_errors=True)
        if round_ % 2:
            shutil.copytree(work / "before-edits", work / "index")
        return work / "index"

    whole = [
        (run_for(library, start_from(r), None), stored_vectors(work / "index")) for r in (0, 1)
    ]
    moments, outcomes = random.Random(0), Counter[str]()
    for round_ in range(kills):
        index, (seconds, vectors) = start_from(round_), whole[round_ % 2]
        at_start = stored_vectors(index)
        run_for(library, index, moments.uniform(0, seconds))
        kept = stored_vectors(index)
        found, embedded = answers(library, index)
        assert found == expected, f"round {round_} answers differently from a clean build"
        assert embedded == vectors - kept, f"round {round_} embedded finished work again"
        stage = "before" if kept == at_start else "after" if kept == vectors else "during"
        outcomes[f"{stage} embedding"] += 1
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--skills", type=int, default=1600)  # Chroma flushes its graph at 1,000
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcomes = kill_and_check(Path(folder), arguments.kills, arguments.skills)
    print(f"{outcomes.total()} kills, nothing wrong or lost: {dict(outcomes)}")
