import asyncio
import gc
import multiprocessing
import os
import resource
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from benchmarks.crashes import PROCESSES, answers, kill_and_check
from benchmarks.synthetic import WordEmbeddings, made_up_text, write_library, write_skill
from langchain_dsr import DSRError, DSRRetriever
from langchain_dsr.index import chroma, scratch, sources


@pytest.fixture
def library(tmp_path):
    write_library(tmp_path / "library", 300)
    return tmp_path / "library"


def test_kills_lose_nothing(tmp_path):
    assert kill_and_check(tmp_path, kills=6, skills=400).total() == 6


@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_a_damaged_chroma_is_never_opened(library, tmp_path, damage, monkeypatch):
    index = tmp_path / "index"
    expected, _ = answers(library, index)
    for file in [path for path in (index / "chroma").rglob("*") if path.is_file()]:
        data = file.read_bytes()
        file.unlink()
        if damage != "delete":
            file.write_bytes(data[:100] if damage == "truncate" else data[::-1])
    with monkeypatch.context() as patch:
        patch.setattr(chroma, "open_folder", pytest.fail)
        reader = DSRRetriever.from_index(index, embeddings=WordEmbeddings(), reranker=None)
        assert [d.id for d in reader.invoke(made_up_text(0, 8))] == expected[0]

    asked, real = [], chroma.nearest_ids
    monkeypatch.setattr(chroma, "nearest_ids", lambda *args: asked.append(1) or real(*args))
    assert answers(library, index) == (expected, 0)
    assert asked  # the sync rebuilt it


def index_with_little_room(library, index, room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    answers(library, index)


@pytest.mark.parametrize("room", [20_000, 400_000])
def test_a_full_disk_is_a_clear_error_and_spoils_nothing(library, tmp_path, room):
    with ProcessPoolExecutor(1, PROCESSES) as pool, pytest.raises(DSRError, match="disk space"):
        pool.submit(index_with_little_room, library, tmp_path / "index", room).result(120)
    assert answers(library, tmp_path / "index")[0] == answers(library, tmp_path / "clean")[0]


def follow(library, index, finished_round):
    """Query until the last round, and check each answer against the syncs finished before it."""
    retriever = DSRRetriever.from_directory(
        library, index, embeddings=WordEmbeddings(), reranker=None
    )
    done = 0
    while done < 5:
        done = finished_round.value
        found = {d.id for d in retriever.invoke("fresh " + made_up_text(done, 8), k=12)}
        assert found.isdisjoint(f"s{number}" for number in range(1, done * 10))
        assert found.issuperset(f"fresh{number}" for number in range(1, done + 1))


def test_four_processes_query_while_a_fifth_syncs(library, tmp_path, open_plain):
    finished = PROCESSES.Value("i", 0)
    arguments = library, tmp_path / "index", finished
    readers = [PROCESSES.Process(target=follow, args=arguments, daemon=True) for _ in range(4)]
    for reader in readers:
        reader.start()
    writer = open_plain(library)
    for round_ in range(1, 6):
        for number in range(round_ * 10 - 10, round_ * 10):
            shutil.rmtree(library / f"s{number}")
        write_skill(library, f"fresh{round_}", "fresh fresh fresh")
        writer.sync()
        finished.value = round_
    for reader in readers:
        reader.join(120)
    assert [reader.exitcode for reader in readers] == [0] * 4


def test_forked_workers_answer_as_their_parent(bundled, library, open_plain):
    plain = open_plain(library)
    queries = [(bundled, "chart revenue"), (plain, made_up_text(3, 8))]
    expected = [[d.id for d in retriever.invoke(query)] for retriever, query in queries]

    def work():
        assert [[d.id for d in r.invoke(query)] for r, query in queries] == expected
        write_skill(library, "fig", "Dry figs.")
        plain.sync()

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0
    assert plain.invoke("dry figs")[0].id == "fig"


def test_threads_query_while_one_syncs(library, open_plain):
    retriever = open_plain(library)

    def work(number):
        if number % 10 == 0:
            write_skill(library, f"new{number}", "Something new.")
            retriever.sync()
        return retriever.invoke(made_up_text(number, 8))[0].id

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [f"s{number}" for number in range(40)]


async def test_the_event_loop_runs_during_a_query(fruit, open_plain):
    retriever, loop_ran = open_plain(fruit), threading.Event()
    embed = retriever.index.embeddings.embed_query
    retriever.index.embeddings.embed_query = lambda text: loop_ran.wait(30) and embed(text)
    asyncio.get_running_loop().call_later(0.05, loop_ran.set)
    one, (many,) = await asyncio.gather(retriever.ainvoke("jam"), retriever.abatch(["jam"]))
    assert one[0].id == many[0].id == "plum"


def test_a_read_only_index_is_never_written(fruit, tmp_path, open_plain, monkeypatch):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in index.rglob("*")}

    monkeypatch.setattr(sources, "_SETTLED_NS", 0)
    index = open_plain(fruit).index.catalog.folder
    before = contents()
    # Permission bits do not hold for root, which CI may be.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: path != index)
    assert open_plain(fruit).index.catalog.folder == index
    write_skill(fruit, "fig", "Dry figs.")
    behind = open_plain(fruit)
    assert behind.invoke("figs")[0].id == "fig"
    assert len(behind.index.embeddings.embedded) == 1
    assert contents() == before


def test_scratch_folders_go_with_their_owners(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    held, killed = scratch.Scratch(), tmp_path / "langchain-dsr-killed"
    killed.mkdir()
    for folder in (held.path, killed):
        (folder / "in-use.lock").touch()
        os.utime(folder / "in-use.lock", (0, 0))
    scratch.Scratch()
    gc.collect()
    assert list(tmp_path.iterdir()) == [held.path]
