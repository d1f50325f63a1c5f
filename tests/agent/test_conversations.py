"""Conversations over the bundled skills, which are of every size and overlap."""

import random
from dataclasses import replace
from functools import cache

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_dsr import DSRRetriever, SkillLoaderNode, bundled_skills, format_skills, load_library
from langchain_dsr.agent.prompt import SEPARATOR
from langchain_dsr.agent.tokens import estimate_tokens

REQUESTS = [
    "Clean this CSV file. Then chart revenue by month. Then put it in an Excel report.",
    "Now write a conventional commit message for it",
    "The SQL query is slow, and the database migration locks the table",
    "/deploy-production",
    "/regex /time-zones parse these dates",
    "Who painted the Mona Lisa?",
]


@pytest.fixture(scope="module")
def retriever(tmp_path_factory):
    retriever = DSRRetriever.from_directory(bundled_skills(), tmp_path_factory.mktemp("index"), k=3)
    object.__setattr__(retriever, "rank", cache(retriever.rank))  # the same few requests recur
    return retriever


def converse(node, *requests):
    """Each turn's skills, as {id: shown}."""
    state = {"messages": []}
    for request in requests:
        state["messages"] += [request, AIMessage("Done.")]
        state.update(node(state))
        yield {skill["id"]: skill["shown"] for skill in state["skills"]}


def test_of_skills_for_one_need_one_is_loaded_and_the_others_are_listed(retriever):
    request = "Clean up this messy CSV file"
    (listing,) = converse(SkillLoaderNode(retriever, tools=True), request)
    (alone,) = converse(SkillLoaderNode(retriever), request)
    assert list(listing.values()) == ["whole", "listed", "listed"]
    assert list(alone.items()) == list(listing.items())[:1]


def test_a_better_skill_for_the_same_need_takes_the_others_place(retriever):
    requests = "Clean up this messy CSV file", "Clean it with pandas instead"
    before, after = converse(SkillLoaderNode(retriever), *requests)
    assert before != after == {"csv-cleanup-pandas": "whole"}


def test_two_needs_get_a_skill_each(retriever):
    request = "Clean this messy CSV file. Then plot revenue by month as a chart."
    (turn,) = converse(SkillLoaderNode(retriever), request)
    assert sorted("csv" in id_ for id_ in turn) == [False, True]
    assert turn["plot-charts"] == "whole"


def test_a_follow_up_keeps_a_skill_that_it_ranks_low(retriever):
    class AllSuit:
        __getattr__ = retriever.__getattribute__

        def rank(self, query, **options):
            ranking = retriever.rank(query, **options)
            return replace(ranking, stages={"relevance": ranking.relevance.clip(min=0.6)})

    requests = "Write a Dockerfile for my web service", "Now plot it as a bar chart"
    _, turn = converse(SkillLoaderNode(AllSuit()), *requests)
    assert turn["docker-images"] == turn["plot-charts"] == "whole"


def test_remarks_on_the_topic_keep_its_skill(retriever):
    remarks = ["The base layer is huge", "Who is the user?", "Secrets leak", "Where is the cache?"]
    request = "Write a Dockerfile for my web service"
    for turn in converse(SkillLoaderNode(retriever), request, *remarks):
        assert turn["docker-images"] == "whole"


@pytest.mark.parametrize(("size", "topic_stays"), [(25, False), (20_000, True)])
def test_a_fair_match_ends_a_topic_only_in_a_small_library(retriever, size, topic_stays):
    class FairMatches:
        __getattr__ = retriever.__getattribute__

        def rank(self, query, **options):
            ranking = retriever.rank(query, **options)
            stages = ranking.stages | {"relevance": ranking.relevance.clip(max=0.85)}
            return replace(ranking, searched=size, stages=stages)

    requests = "Write a Dockerfile for my web service", "Plot revenue as a bar chart"
    _, turn = converse(SkillLoaderNode(FairMatches()), *requests)
    assert "plot-charts" in turn
    assert ("docker-images" in turn) == topic_stays


@pytest.mark.parametrize("seed", range(12))
def test_the_rules_of_the_working_set(retriever, seed):
    rng = random.Random(seed)
    ids = [skill.id for skill in load_library(bundled_skills()).skills]
    budget = rng.choice([60, 300, 700, 1200, 2500, 8000])
    pins = rng.sample(ids, seed % 3)
    node = SkillLoaderNode(retriever, max_tokens=budget, pinned=pins, tools=seed % 2 == 0)
    state = {"messages": []}

    def step(*messages):
        state["messages"] += [AIMessage("Done."), *messages]
        state.update(node(state))
        return format_skills(state)

    for number in range(15):
        if rng.random() < 0.3:
            loads = rng.sample(ids, 2)
            text = step(
                *(ToolMessage("", name="load_skill", tool_call_id=i, artifact=i) for i in loads)
            )
        else:
            text = step(HumanMessage(rng.choice(REQUESTS), id=str(number)))
        skills = state["skills"]
        assert estimate_tokens(SEPARATOR + text) <= budget
        assert len({skill["id"] for skill in skills}) == len(skills)
        assert sum(skill["reason"] == "routed" for skill in skills) <= retriever.k
        assert format_skills(node(state)) == text
        assert step() == step(HumanMessage("yes, go on", id=f"yes {number}")) == text
