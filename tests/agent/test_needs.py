"""One skill a need, over the bundled skills, four of which clean a CSV."""

import pytest

from langchain_dsr import SkillLoaderNode

CSV = "Clean this messy CSV file"


def loaded(node, *requests):
    state, messages = {}, []
    for request in requests:
        messages += [request]
        state = node(state | {"messages": messages})
        messages += [("ai", "Done.")]
    return {skill["id"]: skill for skill in state["skills"] if skill["shown"] != "listed"}


def test_each_step_gets_one_skill(bundled):
    found = loaded(SkillLoaderNode(bundled), "clean this csv, plot it, and write tests")
    assert found.keys() == {"clean-csv", "plot-charts", "pytest-tests"}


@pytest.mark.parametrize("tools", [False, True])
def test_listed_alternatives_give_way_to_new_needs(bundled, tools):
    more = "Also plot it as a chart, write pytest tests, and build a Docker image"
    found = loaded(SkillLoaderNode(bundled, tools=tools), CSV, more)
    assert found.keys() >= {"plot-charts", "pytest-tests", "docker-images"}


def test_a_doubtful_match_leaves_a_pin_as_it_is(bundled):
    node = SkillLoaderNode(bundled, pinned=["time-zones"], max_tokens=900)
    pin = loaded(node, CSV, "check the dates")["time-zones"]
    assert (pin["reason"], pin["shown"]) == ("pinned", "whole")
