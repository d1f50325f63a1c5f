import json

import numpy as np
import pytest
from langchain_core.documents import Document
from scipy import stats
from sklearn.metrics import ndcg_score

from langchain_dsr import DSRError
from langchain_dsr.evaluation import Query, load_queries, run_methods, summarize
from langchain_dsr.evaluation.metrics import interval, score


def test_metrics():
    query = Query(id="q", query="x", gold={"b", "d"}, grades={"b": 3, "c": 1})
    assert score(list("abcde"), query, 3) == {
        "hit@1": 0,
        "mrr": 0.5,
        "ndcg": pytest.approx(ndcg_score([[0, 3, 1, 1, 0]], [[5, 4, 3, 2, 1]], k=3)),
        "recall": 0.5,
        "full_coverage": 0,
    }
    assert set(score(["b", "d"], query.model_copy(update={"grades": {}}), 5).values()) == {1}
    assert set(score([], query, 5).values()) == {0}


def test_intervals_match_scipy():
    values = np.random.default_rng(1).exponential(size=80)
    oracle = stats.bootstrap([values], np.mean, method="percentile", random_state=1)
    assert interval(values) == pytest.approx(tuple(oracle.confidence_interval), abs=0.02)


def test_differences_are_paired():
    queries = [Query(id=n, query=str(n), gold={"a", "b", "c"}) for n in range(20)]

    def finding(extra):
        return lambda query, k: [Document("x", id=i) for i in "abc"[: int(query) % 3 + extra]]

    rows = summarize(run_methods({"more": finding(1), "less": finding(0)}, queries, 3), queries, 3)
    assert [row.subset for row in rows] == ["all", "all", "multi", "multi"]
    assert rows[1].differences["recall"] == pytest.approx((1 / 3,) * 3)
    assert np.ptp(rows[1].intervals["recall"]) > 0.1


def test_queries_as_people_save_them(tmp_path):
    file = tmp_path / "q.jsonl"
    text = '{"Gold": "a", "ID": 1, "Query": "é"}\r\n\r\n{"query": "表", "gold": 7}'
    file.write_bytes(text.encode("utf-8-sig"))
    assert load_queries(file) == [
        Query(id="1", query="é", gold={"a"}),
        Query(id="line-3", query="表", gold={"7"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n{"query": "x"}', "line 2: `gold`"),
        ('{"query": " ", "gold": ["a"]}', "line 1: `query`"),
        ("query,gold", "not valid JSON"),
        ('\n{"query": "x",}', r"line 2: not valid JSON \(trailing comma at column 15"),
        ('{"query": "x", "gold": "a", "grades": {"a": NaN}}', "`grades`.*finite"),
        ('{"query": "x", "gold": "a", "grades": {"a": -1}}', "`grades`.*equal to 0"),
        ('{"id": 1, "query": "x", "gold": "a"}\n' * 2, "used twice"),
        ("", "no labelled queries"),
    ],
)
def test_bad_queries(tmp_path, text, message):
    (tmp_path / "q.jsonl").write_text(text)
    with pytest.raises(DSRError, match=message):
        load_queries(tmp_path / "q.jsonl")


def test_skill_router_files(tmp_path):
    tasks = [{"task_id": id_, "instruction_text": "Do it."} for id_ in ("Real", "real", "generic")]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    with pytest.raises(DSRError, match=r"relevance\.json"):
        load_queries(tmp_path)
    labels = {
        "Real": {"core_gt_ids": ["A"], "task_type": "clean", "relevance": {"A": 3, "b": 1}},
        "real": {"Core_GT_IDs": ["c"]},
        "generic": {"core_gt_ids": [], "task_type": "generic_only"},
    }
    (tmp_path / "relevance.json").write_text(json.dumps(labels, indent=2))
    assert load_queries(tmp_path) == [
        Query(id="Real", query="Do it.", gold={"A"}, grades={"A": 3, "b": 1}),
        Query(id="real", query="Do it.", gold={"c"}),
    ]
