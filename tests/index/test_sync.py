import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.synthetic import WordEmbeddings, made_up_text, write_library, write_skill
from langchain_dsr import DSRError, DSRRetriever
from langchain_dsr.index import sources


def ids(retriever, query="fruit", k=99):
    return [document.id for document in retriever.invoke(query, k=k)]


@pytest.mark.parametrize("trusts_stamps", [False, True])
def test_adds_edits_renames_and_deletes(fruit, open_plain, monkeypatch, trusts_stamps):
    if trusts_stamps:
        monkeypatch.setattr(sources, "_SETTLED_NS", 0)
    retriever = open_plain(fruit)
    embedded = retriever.index.embeddings.embedded
    time.sleep(0.02)  # past the file system's tick
    write_skill(fruit, "fig", "Dry figs.")
    write_skill(fruit, "plum", "Boil plums into gin.")  # the same size as before
    (fruit / "apple").rename(fruit / "cider")
    shutil.rmtree(fruit / "lemon")
    report = retriever.sync()
    assert (report.added, report.changed, report.removed, report.embedded) == (2, 1, 2, 2)
    assert sorted(ids(retriever)) == ["cider", "fig", "plum"]
    assert "gin" in retriever.invoke("plums")[0].page_content

    write_skill(fruit, "plum", "Boil plums into jam.", extra="tags: sweet")
    shutil.copytree(fruit / "fig", fruit / "copy/fig")
    assert retriever.sync().embedded == 0
    assert [d.id for d in retriever.invoke("x", filter={"tags": "sweet"})] == ["plum"]
    assert len(embedded) == len(set(embedded)) == 5
    assert open_plain(fruit).index.embeddings.embedded == []


def test_churn_gives_the_answers_of_a_clean_build(tmp_path, open_plain):
    library = tmp_path / "library"
    write_library(library, 300)
    retriever = open_plain(library)
    for round_ in range(4):  # the first rounds stay under the drift that renews Chroma
        for number in range(round_, 300, 60):
            write_skill(library, f"s{number}", made_up_text(f"new {number}", 8))
            shutil.rmtree(library / f"s{number + 10}")
        retriever.sync()
        clean = open_plain(library, tmp_path / f"clean{round_}")
        for query in (made_up_text(f"new {round_}", 8), made_up_text(round_ + 10, 8)):
            assert ids(retriever, query, 5) == ids(clean, query, 5)


def test_an_interrupted_run_resumes(tmp_path, open_plain):
    class Interrupted(WordEmbeddings):
        model = "WordEmbeddings"

        def embed_documents(self, texts):
            if len(self.embedded) > 100:
                raise KeyboardInterrupt
            return super().embed_documents(texts)

    write_library(tmp_path / "library", 200)
    first = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        open_plain(tmp_path / "library", embeddings=first)
    with pytest.raises(DSRError, match="not finished"):
        DSRRetriever.from_index(tmp_path / "index", embeddings=WordEmbeddings())
    second = open_plain(tmp_path / "library").index.embeddings
    assert len(first.embedded) + len(second.embedded) == 200 > len(second.embedded)


@pytest.mark.parametrize("other", [WordEmbeddings(64), WordEmbeddings(salt="other"), "some/model"])
def test_another_embedder_is_refused(fruit, open_plain, other):
    open_plain(fruit)
    write_skill(fruit, "fig", "Dry figs.")
    with pytest.raises(DSRError, match="built with the embedder WordEmbeddings"):
        open_plain(fruit, embeddings=other)
    assert open_plain(fruit).index.embeddings.embedded == ["fig | Dry figs. | Dry figs."]


def test_another_library_is_refused_until_asked(fruit, tmp_path, open_plain):
    first = open_plain(fruit)
    write_skill(tmp_path / "other", "apple", "A laptop.")
    with pytest.raises(DSRError, match=r"another library.*3 of its 3"):
        open_plain(tmp_path / "other")
    assert len(ids(first)) == 3
    assert ids(open_plain(tmp_path / "other", replace=True)) == ["apple"]


def test_a_library_and_its_index_can_move(fruit, tmp_path, open_plain):
    open_plain(fruit)
    library, index = fruit.rename(tmp_path / "moved"), (tmp_path / "index").rename(tmp_path / "ix")
    alone = DSRRetriever.from_index(index, embeddings=WordEmbeddings(), reranker=None)
    assert alone.get_skill("plum").description == "Boil plums into jam."
    moved = open_plain(library, index)
    assert moved.index.embeddings.embedded == []
    assert moved.invoke("jam")[0].metadata["source"] == str(library / "plum/SKILL.md")


def test_a_vanished_or_emptied_library_leaves_the_index(fruit, open_plain):
    retriever = open_plain(fruit)
    shutil.rmtree(fruit)
    with pytest.raises(DSRError, match="does not exist"):
        retriever.sync()
    fruit.mkdir()
    with pytest.raises(DSRError, match="no skills in"):
        retriever.sync()
    assert len(ids(retriever)) == 3


def test_a_newer_format_is_refused(fruit, tmp_path, open_plain):
    open_plain(fruit)
    with closing(sqlite3.connect(tmp_path / "index/catalog.sqlite3")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(DSRError, match=r"format 99.*Upgrade"):
        open_plain(fruit)


def test_format_1_opens(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1.sqlite3"), tmp_path / "catalog.sqlite3")
    retriever = DSRRetriever.from_index(tmp_path, embeddings=WordEmbeddings(), reranker=None)
    (found,) = retriever.invoke("plum jam", k=1, filter={"tags": "sweet"})
    assert (found.id, found.page_content) == ("plum", "Boil plums into jam.")
    assert retriever.rank("boil plums").stages["phrases"][0] > 0


def test_an_embedder_that_gives_nan_stores_nothing(fruit, open_plain):
    broken = WordEmbeddings()
    broken.embed_documents = lambda texts: [[float("nan")] * 128] * len(texts)
    with pytest.raises(DSRError, match="finite vectors"):
        open_plain(fruit, embeddings=broken)
    assert len(open_plain(fruit).index.embeddings.embedded) == 3
