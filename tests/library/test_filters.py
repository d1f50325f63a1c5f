import pytest

from langchain_dsr import DSRError
from langchain_dsr.library import compile_filter

FIELDS = {"tags": ["git", "ci"], "version": "2", "beta": "true", "Owner": "ops"}


@pytest.mark.parametrize(
    ("filter", "passes"),
    [
        ({}, True),
        ({"tags": "git"}, True),
        ({"tags": "gi"}, False),
        ({"Tags": ["ci", "sql"], "Owner": "ops"}, True),
        ({"version": 2, "beta": True}, True),
        ({"version": {"$ne": 2.0}}, False),
        ({"version": {"$gt": 1, "$lte": 2}}, True),
        ({"tags": {"$gt": 1}}, False),
        ({"tags": {"$nin": ["git"]}}, False),
        ({"tags": {"$in": []}}, False),
        ({"tenant": "a"}, False),
        ({"tenant": {"$ne": "a"}}, True),
        ({"tenant": ["a", None]}, True),
        ({"$or": [{"tenant": "a"}, {"$and": [{"tags": "ci"}, {"version": "2"}]}]}, True),
    ],
)
def test_filters(filter, passes):
    assert compile_filter(filter)(FIELDS) is passes


@pytest.mark.parametrize(
    "filter", ["git", {"a": {"$inn": []}}, {"$or": {"a": 1}}, {"$not": {}}, {"a": {"$lt": "x"}}]
)
def test_a_malformed_filter_is_refused(filter):
    with pytest.raises(DSRError):
        compile_filter(filter)
