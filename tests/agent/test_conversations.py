"""Rules that hold at every step of random conversations over skills of every size."""

import random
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


@pytest.mark.parametrize("seed", range(12))
def test_the_rules_of_the_working_set(retriever, seed):
    rng = random.Random(seed)
    ids = [skill.id for skill in load_library(bundled_skills()).skills]
    budget = rng.choice([60, 300, 700, 1200, 2500, 8000])
    node = SkillLoaderNode(retriever, max_tokens=budget, pinned=rng.sample(ids, seed % 3))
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
