import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.synthetic import write_library, write_skill
from langchain_dsr import DSRError, DSRRetriever
from langchain_dsr.routing.query import split_query
from langchain_dsr.routing.settings import Settings


async def test_filters_combine(fruit, open_plain):
    retriever = open_plain(fruit, filter={"tags": "drink"})
    assert {d.id for d in retriever.invoke("jam")} == {"apple", "lemon"}
    assert [d.id for d in await retriever.ainvoke("jam", filter={"price": {"$gt": 5}})] == ["lemon"]
    assert retriever.invoke("jam", filter={"name": "plum"}) == []
    with pytest.raises(DSRError, match=r"no skill 'plums'\. Search"):
        retriever.get_skill("plums")


@pytest.mark.parametrize(("filter", "count"), [({"tags": "rare"}, 1), ({"tags": None}, 250)])
def test_a_filter_applies_before_the_cut(tmp_path, open_plain, filter, count):
    write_library(tmp_path / "library", 300)
    write_skill(tmp_path / "library", "far", "Unlike anything.", extra="tags: rare")
    assert len(open_plain(tmp_path / "library").invoke("w1 w2", k=250, filter=filter)) == count


def test_skills_are_read_again_without_a_sync(fruit, open_plain):
    retriever = open_plain(fruit)
    write_skill(fruit, "plum", "Dry plums.")
    (fruit / "apple/SKILL.md").unlink()
    skills = retriever.get_skills(["apple", "plum", "unknown"])
    assert {id_: skill.description for id_, skill in skills.items()} == {"plum": "Dry plums."}


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (" \n", {}, "blank"),
        ({"question": "x"}, {}, "not dict"),
        ("x" * 100_001, {}, "limit is 100,000"),
        ("jam", {"k": 0}, "at least 1"),
        ("jam", {"k": 2.5}, "whole number"),
        ("jam", {"filters": {}}, "Did you mean 'filter'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_calls(fruit, open_plain, query, options, message):
    with pytest.raises(DSRError, match=message):
        open_plain(fruit).invoke(query, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": -1}, "at least 1"),
        ({"embedding": None}, "Did you mean 'embeddings'"),
        ({"index_directory": "x"}, "Did you mean 'index_dir'"),
        ({"preset": "papers"}, "Did you mean 'paper'"),
        ({"selection": "dp"}, "Did you mean 'dpp'"),
        ({"reranker": "a/name"}, "CrossEncoderReranker"),
        ({"server": "localhost"}, "http://HOST:PORT"),
    ],
)
def test_bad_options_are_refused_before_indexing(fruit, tmp_path, options, message):
    with pytest.raises(DSRError, match=message):
        DSRRetriever.from_directory(fruit, tmp_path / "index", **options)
    assert not (tmp_path / "index").exists()


def test_a_named_embedder_keeps_the_presets_format(tmp_path):
    embeddings = Settings({"preset": "paper", "embeddings": tmp_path}).embeddings
    assert (embeddings.name, embeddings.pooling) == (str(tmp_path), "last")
    assert embeddings.query_prefix.endswith("complete the task\nQuery:")


@pytest.mark.parametrize("query", ["?!", "the", "\ud83d", "a\0b", '" OR 1=1 --', "字" * 5000])
def test_odd_queries_get_an_answer(fruit, open_plain, query):
    assert len(open_plain(fruit).invoke(query)) == 3


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from([" ", " ", ". ", "\n", ", and ", "。"]), min_size=1, max_size=900))
def test_every_word_is_in_a_part_that_an_embedder_reads_whole(joints):
    query = "".join(f"word{number}x{joint}" for number, joint in enumerate(joints)).strip()
    read = " ".join(part for part in split_query(query) if len(part) <= 2000)
    assert all(f"word{number}x" in read for number in range(len(joints)))
