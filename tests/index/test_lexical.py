import bm25s
import numpy as np
import pytest

from benchmarks.synthetic import made_up_text, write_skill
from langchain_dsr.index import lexical
from langchain_dsr.index.terms import split_terms


def test_the_body_field_alone_is_bm25(tmp_path, open_plain, monkeypatch):
    monkeypatch.setattr(lexical, "FIELD_WEIGHTS", (0, 0, 1))
    bodies = {f"s{n}": made_up_text(n, 20 + 9 * n) for n in range(40)}
    for id_, body in bodies.items():
        write_skill(tmp_path / "library", id_, "Text.", body)
    query = " ".join(set(made_up_text("query", 30).split()))
    oracle = bm25s.BM25(k1=lexical.SATURATION, b=lexical.LENGTH_PENALTIES[2], method="lucene")
    with open_plain(tmp_path / "library").index.reading() as (db, view):
        scores = view.lexicon.scores(view.lexicon.read(db, [query]))[0]
    oracle.index([bodies[id_].split() for id_ in view.ids], show_progress=False)
    np.testing.assert_allclose(scores, oracle.get_scores(query.split()), rtol=1e-5)


def test_phrases_need_neighbours_in_order(tmp_path, open_plain):
    for id_, body in {
        "yes": "red of the wine",
        "apart": "red old wine",
        "back": "wine red",
    }.items():
        write_skill(tmp_path / "library", id_, "Text.", body)
    ranking = open_plain(tmp_path / "library").rank("red wines")
    assert [skill.id for skill in ranking.take(ranking.stages["phrases"] > 0).skills] == ["yes"]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cleaning", "Cleans_data"),
        ("发票", "从发票中提取金额"),
        ("счета", "Оплата счетов"),
        ("PDF", "ＰＤＦを読む"),
        ("C++", "in c++, mostly"),
    ],
)
def test_forms_of_a_word_meet(query, text):
    (term,) = split_terms(query)
    assert term in split_terms(text)
