"""A node loads skills into the state of your own graph."""

from typing import Any

from langgraph.graph import START, StateGraph
from offline_model import chat_model

from langchain_dsr import DSRRetriever, SkillLoaderNode, SkillState, bundled_skills, format_skills

retriever = DSRRetriever.from_directory(bundled_skills(), k=3)
model = chat_model()


def answer(state: SkillState) -> dict[str, Any]:
    system = f"You are a careful engineer.\n\n{format_skills(state)}"
    return {"messages": [model.invoke([("system", system), *state["messages"]])]}


builder = StateGraph(SkillState)
builder.add_node("skills", SkillLoaderNode(retriever, max_tokens=2000))
builder.add_node("answer", answer)
builder.add_edge(START, "skills")
builder.add_edge("skills", "answer")

result = builder.compile().invoke({"messages": "This SQL query is slow; which index would help?"})
for skill in result["skills"]:
    print(skill["id"], skill["shown"], skill["scores"])
print(result["messages"][-1].text)
