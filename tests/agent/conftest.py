"""A small library behind the real retriever, and a chat model that follows a script."""

import re
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from langchain_dsr.agent import DSRMiddleware, SkillLoaderNode, SkillState, format_skills
from langchain_dsr.retriever import DSRRetriever

STAGES = "".join(
    f"## Stage {stage}\n\n"
    + f"Drain the Kubernetes pods of stage {stage}, then wait. " * 8
    + "\n\n"
    for stage in range(12)
)
LIBRARY = {
    "csv": ("Clean a messy CSV file: remove duplicate rows.", "Trim each cell.", "tenant: a"),
    "chart": ("Draw a bar or line chart with matplotlib.", "Label both axes.", "tenant: a"),
    "docker": ("Write a Dockerfile for a container image.", "Pin the base image.", "tenant: b"),
    "sourdough": ("Bake sourdough bread from a starter.", "Feed the starter.", "tenant: b"),
    "rollout": ("Roll out a Kubernetes cluster upgrade.", STAGES, "tenant: c"),
    "release": ("Publish the release to customers.", "Tag it.", "disable-model-invocation: true"),
}


class ScriptedModel(BaseChatModel):
    """Gives the replies in `script`, then "Done.". A dict or a list of dicts calls tools."""

    script: list = []  # noqa: RUF012
    prompts: list = []  # noqa: RUF012
    ids: count

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, *args, **options):
        self.prompts.append(messages)
        step = self.script.pop(0) if self.script else "Done."
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, str):
            usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
            reply = AIMessage(step, usage_metadata=usage)
        else:
            steps = step if isinstance(step, list) else [step]
            calls = [
                {"name": name, "args": args, "id": f"call-{next(self.ids)}"}
                for call in steps
                for name, args in call.items()
            ]
            reply = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def system(self, call=-1):
        return "".join(message.text for message in self.prompts[call] if message.type == "system")

    def skills(self, call=-1):
        return re.findall(r'<skill id="([^"]+)"', self.system(call))

    def tool_result(self, call=-1):
        return self.prompts[call][-1].text


class Chat:
    """One thread of an agent."""

    def __init__(self, agent, model):
        self.agent, self.model = agent, model

    def say(self, text, *script, thread="1", **configurable):
        """Return the ids of the skills in the turn's last prompt."""
        self.model.script[:] = script
        config = {"configurable": {"thread_id": thread, **configurable}}
        self.result = self.agent.invoke({"messages": [("user", text)]}, config)
        return self.model.skills()


def middleware_agent(model, retriever, checkpointer, tools=(), **options):
    middleware = [DSRMiddleware(retriever, **options)]
    return create_agent(
        model, tools, system_prompt="Be brief.", middleware=middleware, checkpointer=checkpointer
    )


def node_agent(model, retriever, checkpointer, tools=(), **options):
    node = SkillLoaderNode(retriever, tools=True, **options)
    tools = [*node.tools, *tools]

    def answer(state):
        system = "\n\n".join(filter(None, ["Be brief.", format_skills(state)]))
        reply = model.bind_tools(tools).invoke([("system", system), *state["messages"]])
        return {"messages": [reply]}

    builder = StateGraph(SkillState).add_sequence([("skills", node), ("model", answer)])
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "skills").add_edge("tools", "skills")
    builder.add_conditional_edges("model", tools_condition)
    return builder.compile(checkpointer=checkpointer)


def build_retriever(folder):
    for name, (description, body, extra) in LIBRARY.items():
        (folder / "skills" / name).mkdir(parents=True)
        text = (
            f'---\nname: {name}\ndescription: "{description}"\n{extra}\n---\n# {name}\n\n{body}\n'
        )
        (folder / "skills" / name / "SKILL.md").write_text(text)
    return DSRRetriever.from_directory(folder / "skills", index_dir=folder / "index", k=3)


@pytest.fixture(scope="session")
def shared_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    return folder / "skills", build_retriever(folder)


@pytest.fixture
def retriever(shared_library):
    return shared_library[1]


@pytest.fixture
def library(shared_library):
    """The library's folder, for a test to edit. It is put back afterwards."""
    folder, _ = shared_library
    before = {path: path.read_bytes() for path in folder.glob("*/SKILL.md")}
    folders = {path.parent for path in before}
    yield folder
    for path in sorted(folder.glob("*/**/*"), reverse=True):
        if path not in before and path not in folders:
            path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    for path, content in before.items():
        path.write_bytes(content)


@pytest.fixture
def model():
    return ScriptedModel(ids=count())


@pytest.fixture(params=[middleware_agent, node_agent])
def chat(request, model, retriever):
    """Start a conversation through the middleware, and again through the node."""

    def start(checkpointer=None, **options):
        saver = InMemorySaver() if checkpointer is None else checkpointer
        return Chat(request.param(model, retriever, saver, **options), model)

    return start
