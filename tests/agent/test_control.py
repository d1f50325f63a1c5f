import asyncio
from dataclasses import dataclass
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langchain_dsr.agent import DSRMiddleware, SkillLoaderNode, SkillState, format_skills
from langchain_dsr.errors import DSRError

CSV = "Clean this messy CSV file and remove the duplicate rows"
DOCKER = "Write a Dockerfile for the container image of my web service"
TENANT_A, TENANT_B = {"tenant": "a"}, {"tenant": "b"}


def test_pins_are_always_loaded_and_only_once(chat):
    talk = chat(pinned=["csv"])
    assert talk.say("hello") == talk.say(CSV) == ["csv"]
    assert talk.say(DOCKER, pinned_skills=["chart"]) == ["csv", "chart", "docker"]
    assert talk.say("go on") == ["csv", "docker"]


def test_a_mistyped_pin_suggests_the_name(chat):
    with pytest.raises(DSRError, match="Did you mean 'docker'"):
        chat(pinned=["dokcer"])
    with pytest.raises(DSRError, match="Did you mean 'docker'"):
        chat().say("hello", pinned_skills=["dokcer"])


def test_only_the_user_can_call_for_a_manual_skill(chat, model):
    talk = chat()
    for name in ["load_skill", "read_skill_file"]:
        assert talk.say("Publish the release to customers", {name: {"skill": "release"}}) == []
        assert "Only the user" in model.tool_result()
    assert talk.say("/release version 2") == ["release"]
    assert talk.say(DOCKER) == ["release", "docker"]


def test_the_model_may_ask_for_more_of_a_manual_skill_that_the_user_named(chat, model):
    assert chat().say("/release", {"load_skill": {"skill": "release"}}) == ["release"]
    assert model.tool_result().startswith("Loaded")


def test_several_names_and_text_that_only_looks_like_one(chat, caplog):
    assert chat().say("/release /sourdough now") == ["release", "sourdough"]
    assert chat().say("Why did the path /release vanish?") == []
    assert "release" not in chat().say("/relaese")
    assert "Did you mean 'release'" in caplog.text


def test_a_filter_holds_for_routing_names_pins_and_tools(chat, model):
    talk = chat(pinned=["sourdough"])
    assert talk.say(DOCKER, skill_filter=TENANT_A) == []
    assert talk.say("/docker", skill_filter=TENANT_A) == []
    for call in [
        {"search_skills": {"query": DOCKER}},
        {"load_skill": {"skill": "docker"}},
        {"load_skill": {"skill": "dokcer"}},
        {"read_skill_file": {"skill": "docker"}},
    ]:
        assert talk.say("go on", call, skill_filter=TENANT_A) == []
        for leak in ["Pin the base", "Dockerfile", "mean 'docker'"]:
            assert leak not in model.tool_result()
    with pytest.raises(DSRError, match="pinned_skills"):
        talk.say("go on", skill_filter=TENANT_A, pinned_skills="docker")


def test_a_new_filter_reaches_what_is_already_loaded(chat):
    talk = chat()
    assert talk.say(CSV, skill_filter=TENANT_A) == ["csv"]
    assert talk.say("go on", skill_filter=TENANT_B) == []


def test_a_request_can_narrow_the_agents_filter_but_not_widen_it(chat):
    assert chat(filter=TENANT_A).say(DOCKER, skill_filter=TENANT_B) == []


def test_a_filter_from_the_runtime(model, retriever):
    @dataclass
    class Context:
        tenant: str

    middleware = DSRMiddleware(retriever, filter=lambda run: {"tenant": run.context.tenant})
    agent = create_agent(model, middleware=[middleware], context_schema=Context)
    for tenant in "ab":
        model.script.append({"load_skill": {"skill": "chart"}})
        agent.invoke({"messages": DOCKER}, context=Context(tenant))
    assert [model.skills(1), model.skills(3)] == [["chart"], ["docker"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 0}, "above 0"),
        ({"filter": "tenant=a"}, "A filter is a dict"),
        ({"pinned": [3]}, "list of names"),
        ({"internalized": "no/such/checkpoint"}, "cannot be read"),
        ({"max_token": 100}, "Did you mean 'max_tokens'"),
    ],
)
def test_bad_options(chat, options, message):
    with pytest.raises(DSRError, match=message):
        chat(**options)


def test_a_bad_filter_stops_the_request(chat):
    with pytest.raises(DSRError, match="Unknown filter operator"):
        chat().say(CSV, skill_filter={"tenant": {"$equals": "a"}})


def test_a_graph_with_its_own_state(retriever):
    class State(BaseModel):
        task: str
        skills: list = []

    def run(node):
        graph = StateGraph(State).add_node("skills", node).add_edge(START, "skills").compile()
        return graph.invoke({"task": CSV})["skills"]

    (skill,) = run(SkillLoaderNode(retriever, request=lambda state: state.task))
    assert (skill["id"], skill["text"]) == ("csv", "# csv\n\nTrim each cell.")
    with pytest.raises(DSRError, match="no messages"):
        run(SkillLoaderNode(retriever))


def test_messages_that_no_reducer_has_made_a_list(retriever):
    assert SkillLoaderNode(retriever)({"messages": CSV})["skills"][0]["id"] == "csv"


class TestDeepAgents:
    @pytest.fixture
    def run(self, model, retriever):
        from deepagents import create_deep_agent

        def run(tasks, subagent="general-purpose", **configurable):
            helper = type(model)(ids=count())
            skills = DSRMiddleware(retriever)
            spec = {"name": "helper", "description": "Helps.", "model": helper}
            agent = create_deep_agent(
                model, middleware=[skills], subagents=[spec | {"middleware": [skills]}]
            )
            calls = [{"task": {"description": task, "subagent_type": subagent}} for task in tasks]
            model.script.append(calls)
            agent.invoke({"messages": CSV}, {"configurable": configurable})
            both = [(m, call) for m in (model, helper) for call in range(len(m.prompts))]
            return {(m.prompts[call][1].text, *m.skills(call)) for m, call in both}

        return run

    @pytest.mark.parametrize("subagent", ["general-purpose", "helper"])
    def test_parallel_subagents_route_their_own_tasks(self, run, subagent):
        bread = "Bake a loaf of sourdough bread"
        expected = {(CSV, "csv"), (DOCKER, "docker"), (bread, "sourdough")}
        assert run([DOCKER, bread], subagent) == expected

    def test_the_filter_reaches_subagents(self, run):
        assert run([DOCKER], skill_filter=TENANT_A) == {(CSV, "csv"), (DOCKER,)}

    def test_a_model_cannot_reach_a_manual_skill_through_a_subagent(self, run):
        assert run(["/release"]) == {(CSV, "csv"), ("/release",)}


@dataclass
class DataState:
    task: str
    skills: list | None = None


class ModelState(BaseModel):
    task: str
    skills: list = []


@pytest.mark.parametrize("schema", [DataState, ModelState])
def test_a_state_that_is_not_a_dict(retriever, schema):
    node = SkillLoaderNode(retriever, request=lambda state: state.task)
    steps = [("load", node), ("answer", lambda state: {"task": format_skills(state)})]
    graph = StateGraph(schema).add_sequence(steps).add_edge(START, "load").compile()
    assert "Trim each cell." in graph.invoke({"task": CSV})["task"]


def test_a_requests_pin_does_not_stop_a_subagent_that_cannot_see_it(chat, model, retriever):
    helper = create_agent(model, middleware=[DSRMiddleware(retriever, filter={"tenant": "b"})])

    @tool
    def delegate() -> str:
        """Ask the helper."""
        return helper.invoke({"messages": DOCKER})["messages"][-1].text

    assert chat(tools=[delegate]).say("Hi", {"delegate": {}}, pinned_skills=["csv"]) == ["csv"]
    assert model.skills(1) == ["docker"]


@tool
def ask() -> str:
    """Ask the user."""
    return interrupt("May I?")


def resume(talk, **configurable):
    talk.agent.invoke(Command(resume="Yes"), {"configurable": {"thread_id": "1", **configurable}})


@pytest.mark.parametrize(("again", "expected"), [({"tenant": "a"}, []), ({}, ["docker"])])
def test_a_resume_cannot_lose_the_filter_by_oversight(chat, model, again, expected):
    talk = chat(tools=[ask])
    talk.say(DOCKER, {"ask": {}}, skill_filter={"tenant": "a"})
    with pytest.raises(DSRError, match="skill_filter"):
        resume(talk)
    assert len(model.prompts) == 1
    resume(talk, skill_filter=again)
    assert model.skills() == expected


def test_only_the_middleware_knows_a_new_request_from_a_resume(model, retriever):
    thread, narrow = {"thread_id": "1"}, {"thread_id": "1", "skill_filter": TENANT_A}
    agent = create_agent(model, middleware=[DSRMiddleware(retriever)], checkpointer=InMemorySaver())
    agent.invoke({"messages": CSV}, {"configurable": narrow})
    agent.invoke({"messages": DOCKER}, {"configurable": thread})
    assert model.skills() == ["docker"]

    node = SkillLoaderNode(retriever)
    steps = [("before", node), ("ask", lambda _: {"messages": [interrupt("?")]}), ("after", node)]
    builder = StateGraph(SkillState).add_sequence(steps).add_edge(START, "before")
    graph = builder.compile(checkpointer=InMemorySaver())
    graph.invoke({"messages": [CSV]}, {"configurable": narrow})
    with pytest.raises(DSRError, match="skill_filter"):
        graph.invoke(Command(resume=DOCKER), {"configurable": thread})
    lifted = graph.invoke(None, {"configurable": thread | {"skill_filter": {}}})
    assert [skill["id"] for skill in lifted["skills"]] == ["docker"]


@pytest.mark.parametrize("library_fails", [False, True])
def test_a_retry_of_the_first_call_cannot_lose_the_filter(
    chat, model, retriever, monkeypatch, library_fails
):
    talk, thread = chat(), {"thread_id": "1"}
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        if library_fails:
            patch.setattr(type(retriever), "get_skills", lambda *args, **options: 1 / 0)
        talk.say(DOCKER, TimeoutError(), skill_filter=TENANT_A)
    with pytest.raises(DSRError, match="skill_filter"):
        talk.agent.invoke({"messages": []}, {"configurable": thread})
    talk.agent.invoke(None, {"configurable": thread | {"skill_filter": TENANT_A}})
    assert [model.skills(call) for call in range(len(model.prompts))] == [[], []]


@pytest.mark.parametrize("retry", [None, Command(update={"messages": [("user", DOCKER)]})])
def test_the_middleware_refuses_a_retry_without_the_filter(model, retriever, retry):
    agent = create_agent(model, middleware=[DSRMiddleware(retriever)], checkpointer=InMemorySaver())
    model.script.append(TimeoutError())
    thread = {"thread_id": "1"}
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": DOCKER}, {"configurable": thread | {"skill_filter": TENANT_A}})
    with pytest.raises(DSRError, match="skill_filter"):
        agent.invoke(retry, {"configurable": thread})


def test_a_checkpoint_of_the_first_format_keeps_its_skills_and_its_guard(retriever):
    node = SkillLoaderNode(retriever)
    state = {"messages": [CSV]} | node({"messages": [CSV]})
    del state["skill_set"]["filtered"], state["skill_set"]["held"][0]["spare"]
    assert node(state)["skills"] == state["skills"]
    state["skill_set"]["narrowed"] = True
    with pytest.raises(DSRError, match="skill_filter"):
        node(state)


def test_a_node_offers_tools_only_when_told_to(retriever):
    with pytest.raises(DSRError, match="tools=True"):
        _ = SkillLoaderNode(retriever).tools


def test_no_subagent_starts_in_a_resume_that_lost_the_filter(model, retriever):
    from deepagents import create_deep_agent

    agent = create_deep_agent(
        model,
        middleware=[DSRMiddleware(retriever)],
        interrupt_on={"task": True},
        checkpointer=InMemorySaver(),
    )
    model.script[:] = [{"task": {"description": DOCKER, "subagent_type": "general-purpose"}}]
    filtered = {"configurable": {"thread_id": "1", "skill_filter": {"tenant": "a"}}}
    agent.invoke({"messages": CSV}, filtered)
    approve = Command(resume={"decisions": [{"type": "approve"}]})
    with pytest.raises(DSRError, match="skill_filter"):
        asyncio.run(agent.ainvoke(approve, {"configurable": {"thread_id": "1"}}))
    agent.invoke(approve, filtered)
    assert [model.skills(call) for call in range(len(model.prompts))] == [["csv"], [], ["csv"]]
