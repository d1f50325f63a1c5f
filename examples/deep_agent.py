"""In deepagents, the agent and its subagent each get the skills for their own task."""

from deepagents import create_deep_agent  # pip install deepagents
from offline_model import chat_model

from langchain_dsr import DSRMiddleware, DSRRetriever, bundled_skills

request = "Write the release notes for version 2.0"
errand = {
    "description": "Use git bisect to find the commit that broke login",
    "subagent_type": "general-purpose",
}

retriever = DSRRetriever.from_directory(bundled_skills(), k=3)
agent = create_deep_agent(
    chat_model(calls={request: ("task", errand)}),
    middleware=[DSRMiddleware(retriever, max_tokens=2000)],
)
print(agent.invoke({"messages": request})["messages"][-1].text)
