"""A deep agent that summarises early, on a server with a short window."""

from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import create_agent

from app.model import get_model

REQUIRES = ["deepagents"]
SETTINGS = {"history_turns": 3}


def build_agent():
    summaries = SummarizationMiddleware(
        get_model(), backend=StateBackend(), trigger=("messages", 5), keep=("messages", 1)
    )
    return create_agent(get_model(), middleware=[summaries])
