"""Route, load and internalize agent skills with LangChain and LangGraph."""
