"""One LangGraph agent on our server and on others, in one run."""
