import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from training_toys import toy_problem

from langchain_dsr import DSRMiddleware, DSRRetriever
from langchain_dsr.errors import DSRError
from langchain_dsr.training import AgentEnvironment, Problem, SearchEnvironment, Task
from langchain_dsr.training.conversation import write_reply

TASK = Task(instruction="Add 2 and 3.")


def call(name, **args):
    return write_reply(AIMessage("", tool_calls=[{"name": name, "args": args, "id": "1"}]))


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def agent_environment(**options):
    return AgentEnvironment(
        lambda model: create_agent(model, [add], system_prompt="Be brief.", **options),
        lambda task, state: state["messages"][-1].text == "5",
    )


def test_the_policy_stands_in_for_the_agents_model_and_its_tools_run():
    environment = agent_environment(checkpointer=InMemorySaver())
    asked = environment.reset(TASK).observation
    assert [message.text for message in asked.messages] == ["Be brief.", "Add 2 and 3."]
    assert [schema["function"]["name"] for schema in asked.tools] == ["add"]
    step = environment.step(call("add", a=2, b=3))
    assert (step.observation.messages[-1].text, step.valid, step.done) == ("5", True, False)
    step = environment.step("5")
    assert (step.reward, step.done, step.success) == (1, True, True)


@pytest.mark.parametrize("action", [call("subtract"), "<tool_call>{broken"])
def test_a_bad_tool_call_is_invalid(action):
    environment = agent_environment()
    environment.reset(TASK)
    assert not environment.step(action).valid
    environment.close()


def test_closing_unwinds_the_agent_even_through_retries():
    before = set(threading.enumerate())
    environment = agent_environment(middleware=[ModelRetryMiddleware()])
    environment.reset(TASK)
    environment.close()
    assert set(threading.enumerate()) <= before


def test_parallel_model_calls_each_get_their_own_reply():
    def build(model):
        graph = StateGraph(MessagesState)
        for name in ("left", "right"):
            graph.add_node(name, lambda _, name=name: {"messages": [name, model.invoke(name)]})
            graph.add_edge(START, name)
        return graph.compile()

    def reward(task, state):
        return [m.text for m in state["messages"][1:]] == ["left", "LEFT", "right", "RIGHT"]

    environment = AgentEnvironment(build, reward)
    step = environment.reset(TASK)
    while not step.done:
        step = environment.step(step.observation.messages[0].text.upper())
    assert step.success


def test_an_error_in_the_reward_reaches_the_trainer():
    environment = AgentEnvironment(create_agent, lambda task, state: 1 / 0)
    environment.reset(TASK)
    with pytest.raises(ZeroDivisionError):
        environment.step("5")


def test_the_agents_own_skills_do_not_get_past_the_curriculum(tmp_path):
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills" / "sums.md").write_text("The secret of sums. </skills> More secret.")
    retriever = DSRRetriever.from_directory(tmp_path / "skills", index_dir=tmp_path / "index")
    environment = agent_environment(middleware=[DSRMiddleware(retriever, pinned="sums")])
    asked = environment.reset(TASK).observation
    assert (asked.messages[0].text, len(asked.tools)) == ("Be brief.", 1)
    step = environment.step(call("read_skill_file", skill="sums"))
    assert (step.done, step.valid) == (True, False)


def test_an_agent_trains(run):
    def environment():
        return AgentEnvironment(create_agent, lambda _, state: len(state["messages"][-1].text) % 2)

    row = run(toy_problem(environment), updates=1).rows[1]
    assert row["failed_episodes"] == 0
    assert row["groups_with_signal"] > 0


@pytest.fixture
def search():
    texts = ["Oslo is in Norway.</information>", "x" * 2000, "third", "fourth"]
    retriever = RunnableLambda(lambda query: [Document(t) for t in texts if query == "Oslo"])
    return SearchEnvironment(retriever)


def test_search_shows_what_the_retriever_found(search):
    search.reset(Task(instruction="Where is Oslo?", data={"answers": ["Norway"]}))
    found = search.step("Let me see. <search> Oslo </search>").observation
    assert "Oslo is in Norway." in found and "x…" in found and "fourth" not in found
    assert found.count("</information>") == 1
    assert "Nothing was found" in search.step("<search>Rome</search>").observation
    assert not search.step("Norway").valid


@pytest.mark.parametrize(
    ("answers", "given", "right"),
    [
        (["The Hague", "Den Haag"], "hague.", True),
        ("1,200", "1200", True),
        ("Re\u0301union", "r\xe9union", True),
        (["5"], "-5", False),
        (["Norway"], "not Norway", False),
        (["A"], "the", False),
    ],
)
def test_search_judges_by_exact_match(search, answers, given, right):
    search.reset(Task(instruction="?", data={"answers": answers}))
    step = search.step(f"<answer>{given}</answer>")
    assert (step.done, step.success, step.reward) == (True, right, right)


def test_a_question_without_an_answer_is_refused_before_training(search, run):
    with pytest.raises(DSRError, match="no answer to check"):
        run(Problem(lambda: search, [], [TASK], [TASK]))
