import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.synthetic import write_skill
from langchain_dsr import DSRRetriever, SkillLoaderNode, SkillState
from langchain_dsr.agent import DSRMiddleware, InternalizedSkill, SkillManifest
from langchain_dsr.agent.conversation import requests_since

CSV = "Clean this messy CSV file and remove the duplicate rows"
DOCKER = "Write a Dockerfile for the container image of my web service"
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def ranked(retriever, monkeypatch):
    """The queries that were routed, each with the thread that it ran on."""
    queries = []
    rank = type(retriever).rank

    def spy(self, query, **options):
        queries.append((query, threading.current_thread()))
        return rank(self, query, **options)

    monkeypatch.setattr(type(retriever), "rank", spy)
    return queries


def test_the_prompt(chat, model):
    chat().say(CSV)
    assert model.system() == (
        "Be brief.\n\n<skills>\nFollow these skills where they suit the task.\n"
        '<skill id="csv">\n# csv\n\nTrim each cell.\n</skill>\n</skills>'
    )


@pytest.mark.parametrize("text", ["Hello there!", "What is the capital of France?", "", "👍"])
def test_small_talk_loads_nothing(chat, model, text):
    chat().say(text)
    assert model.system() == "Be brief."


def test_follow_ups_keep_the_prompt_byte_for_byte(chat, model):
    talk = chat()
    for text in [CSV, "yes, go on", "ok", "да, продолжай", "do the same for the other one", CSV]:
        talk.say(text)
    assert len({model.system(call) for call in range(6)}) == 1
    assert sum(message.text.count("Trim each cell.") for message in model.prompts[-1]) == 1


def test_a_new_topic_replaces_the_old(chat):
    talk = chat()
    assert talk.say(CSV) == ["csv"]
    assert talk.say(DOCKER) == ["docker"]


def test_a_follow_up_adds_to_the_topic_and_keeps_the_prefix(chat, model):
    talk = chat()
    talk.say(CSV)
    assert talk.say("Now draw it as a bar chart") == ["csv", "chart"]
    assert model.system().startswith(model.system(0).removesuffix("</skills>"))


def test_a_yes_takes_up_the_assistants_offer(chat):
    talk = chat()
    talk.say(CSV, "It is clean. Shall I draw a bar chart with matplotlib?")
    assert talk.say("yes please") == ["csv", "chart"]
    talk.say(CSV, "It is clean. Shall I draw a bar chart with matplotlib?", thread="2")
    assert talk.say("no thanks", thread="2") == ["csv"]


def test_skills_that_nothing_calls_for_go_stale(chat):
    talk = chat()
    talk.say(CSV)
    asides = ["Who painted the Mona Lisa?", "How tall is Everest?", "Why is the sky blue?"]
    assert [talk.say(text) for text in asides] == [["csv"], ["csv"], []]


def test_only_a_new_request_is_routed(chat, ranked):
    talk = chat()
    talk.say(CSV, {"read_skill_file": {"skill": "csv"}})
    talk.say("yes, go on")
    assert [query for query, _ in ranked] == [CSV]


def test_a_history_without_a_checkpoint_gives_the_same_skills(chat, model):
    agent = chat(checkpointer=False).agent
    history = [DOCKER, ("ai", "Done."), CSV, ("ai", "Done."), *["go on", ("ai", "Done.")] * 9]
    agent.invoke({"messages": [*history, "yes"]})
    assert model.skills() == ["csv"]


def test_a_summary_is_routed_only_when_nothing_else_says_what_the_task_is(chat, model):
    agent = chat(checkpointer=False).agent
    summary = HumanMessage(DOCKER, additional_kwargs={"lc_source": "summarization"})
    agent.invoke({"messages": [summary, CSV]})
    agent.invoke({"messages": [summary, "go on"]})
    assert [model.skills(0), model.skills(1)] == [["csv"], ["docker"]]


def test_skills_survive_summarization(model, retriever):
    writer = FakeListChatModel(responses=[DOCKER])
    summarize = SummarizationMiddleware(writer, trigger=("messages", 3), keep=("messages", 1))
    agent = create_agent(
        model, middleware=[summarize, DSRMiddleware(retriever)], checkpointer=InMemorySaver()
    )
    agent.invoke({"messages": CSV}, THREAD)
    model.script.append({"read_skill_file": {"skill": "csv"}})
    agent.invoke({"messages": "go on"}, THREAD)
    assert not any(message.text in (CSV, "go on") for message in model.prompts[-1])
    assert model.system(0) == model.system(1) == model.system(2) != ""


def test_skills_survive_a_restart(chat, model, ranked, tmp_path):
    for text in [CSV, "yes, go on"]:
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            assert chat(saver).say(text) == ["csv"]
    assert model.system(0) == model.system(1)
    assert len(ranked) == 1


def test_the_middleware_stores_ids_and_hashes_only(model, retriever):
    saver = InMemorySaver()
    agent = create_agent(model, middleware=[DSRMiddleware(retriever)], checkpointer=saver)
    result = agent.invoke({"messages": CSV}, THREAD)
    stored = json.dumps(saver.get(THREAD)["channel_values"]["skill_set"])
    assert retriever.get_skill("csv").content_hash in stored
    assert len(stored) < 500
    assert "Trim each" not in repr(list(saver.list(THREAD)))
    assert list(result) == ["messages"]


def test_threads_share_nothing(chat, model):
    agent = chat().agent

    def converse(number):
        config = {"configurable": {"thread_id": str(number)}}
        for text in [[CSV, DOCKER][number % 2], "go on"]:
            agent.invoke({"messages": text}, config)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(4)))
    seen = {(prompt[1].text, *model.skills(call)) for call, prompt in enumerate(model.prompts)}
    assert seen == {(CSV, "csv"), (DOCKER, "docker")}


def test_edits_reach_an_open_thread(chat, model, library):
    talk = chat()
    talk.say(CSV)
    file = library / "csv" / "SKILL.md"
    file.write_text(file.read_text() + "\nThen sort the rows by their date, oldest first.")
    talk.say("go on")
    assert "Trim each cell.\n\nThen sort the rows by their date, oldest first." in model.system()
    file.write_text(file.read_text().replace("tenant: a", "disable-model-invocation: true"))
    assert talk.say("go on") == []


def test_a_deleted_skill_leaves_an_open_thread(chat, library):
    talk = chat()
    talk.say(CSV)
    (library / "csv" / "SKILL.md").unlink()
    assert talk.say("go on") == []


def test_an_internalized_skill_is_left_out_until_its_text_changes(
    chat, retriever, library, tmp_path
):
    learnt = InternalizedSkill(id="csv", hash=retriever.get_skill("csv").content_hash)
    SkillManifest(skills=[learnt]).save(tmp_path)
    talk = chat(internalized=tmp_path)
    assert talk.say(CSV) == []
    assert talk.say("/csv", thread="by name") == ["csv"]
    file = library / "csv" / "SKILL.md"
    file.write_text(file.read_text() + "Quote each cell.")
    assert talk.say("go on") == ["csv"]


def test_when_routing_fails_the_agent_goes_on_and_retries(chat, retriever, monkeypatch, caplog):
    talk = chat(pinned="sourdough")
    talk.say(CSV)
    with monkeypatch.context() as patch, caplog.at_level(logging.ERROR):
        patch.setattr(type(retriever), "rank", lambda *args, **options: 1 / 0)
        assert talk.say(DOCKER) == ["sourdough", "csv"]
    assert "ZeroDivisionError" in caplog.text
    assert talk.say("go on") == ["sourdough", "docker"]


def test_when_the_library_fails_the_thread_keeps_its_set(chat, retriever, monkeypatch, caplog):
    talk = chat()
    talk.say(CSV)
    with monkeypatch.context() as patch:
        patch.setattr(type(retriever), "get_skills", lambda *args, **options: 1 / 0)
        assert talk.say("go on") == []
    assert "goes on without them" in caplog.text
    assert talk.say("go on") == ["csv"]


async def test_async_and_streaming_give_the_same_prompt_off_the_loop(chat, model, ranked):
    agent = chat(checkpointer=False).agent
    await agent.ainvoke({"messages": CSV})
    streamed = [
        chunk async for chunk, _ in agent.astream({"messages": CSV}, stream_mode="messages")
    ]
    assert all(thread is not threading.current_thread() for _, thread in ranked)
    list(agent.stream({"messages": CSV}))
    assert "".join(chunk.text for chunk in streamed) == "Done."
    assert [model.skills(call) for call in range(3)] == [["csv"]] * 3


def test_a_system_prompt_of_blocks_keeps_its_cache_marks(model, retriever):
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    system = SystemMessage([block])
    create_agent(model, system_prompt=system, middleware=[DSRMiddleware(retriever)]).invoke(
        {"messages": CSV}
    )
    assert model.prompts[0][0].content[0] == block
    assert model.skills() == ["csv"]


@pytest.mark.parametrize(
    ("text", "follows_up"),
    [
        ("Write a Python script that extracts tables from PDF invoices", False),
        ("Write code that merges two PDF files", False),
        ("Next I need a Dockerfile for our FastAPI service.", False),
        ("Set up routing in Next.js", False),
        ("My Postgres query is too slow", False),
        ("Write a unit test for that function", True),
        ("Thanks for the fix, that works well", True),
        ("Draw a chart that shows the same numbers", True),
        ("Can you explain that process", True),
        ("What is the next step?", True),
        ("Add a bar chart too.", True),
        ("Put the results in an Excel workbook with one sheet per vendor", True),
    ],
)
def test_what_points_back(text, follows_up):
    assert next(requests_since([("user", text)], None)).follows_up == follows_up


@pytest.mark.parametrize("yes", ["Yes, that would be great", "Sure, do that for me", "Absolutely"])
def test_ways_to_take_up_an_offer(yes):
    messages = [("ai", "Done. Shall I chart it?"), ("user", yes)]
    assert next(requests_since(messages, None)).query == "Shall I chart it?"


def test_a_text_under_several_ids_is_loaded_once(retriever, tmp_path):
    for vendor in "abc":
        write_skill(tmp_path, f"{vendor}/csv", "Clean a messy CSV file.")
    copies = DSRRetriever.from_directory(
        tmp_path, embeddings=retriever.index.embeddings, ranker=retriever.ranker
    )
    graph = StateGraph(SkillState).add_node("skills", SkillLoaderNode(copies))
    state = graph.add_edge(START, "skills").compile().invoke({"messages": "Clean this messy CSV"})
    assert [skill["id"] for skill in state["skills"]] == ["a/csv"]
