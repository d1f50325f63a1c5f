"""One middleware keeps an agent's skills in step with the conversation."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from offline_model import chat_model

from langchain_dsr import DSRMiddleware, DSRRetriever, bundled_skills

retriever = DSRRetriever.from_directory(bundled_skills(), k=3)
agent = create_agent(
    chat_model(),
    middleware=[DSRMiddleware(retriever, max_tokens=2000)],
    checkpointer=InMemorySaver(),
)

for request in [
    "Hello!",
    "Clean this CSV and chart revenue by month",
    "Yes, go on",
    "Our Docker image is huge and slow to build",
    "/deploy-production",
]:
    result = agent.invoke({"messages": request}, {"configurable": {"thread_id": "1"}})
    print(f"> {request}\n{result['messages'][-1].text}")
