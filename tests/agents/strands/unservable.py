"""Each builder's name is a word that its refusal must have."""

from strands import Agent
from strands.agent.state import AgentState
from strands.models.openai_responses import OpenAIResponsesModel
from strands.multiagent import Swarm
from strands.session import FileSessionManager
from strands.storage import LocalFileStorage
from strands.tools import ToolProvider

from app.model import get_model


class Connection(ToolProvider):
    async def load_tools(self, **options):
        return []

    def add_consumer(self, consumer_id, **options):
        pass

    def remove_consumer(self, consumer_id, **options):
        pass


def agent(**options):
    return Agent(**{"model": get_model()} | options)


ONE, HELPER, MESSAGES, STATE = agent(), agent(name="helper"), [], AgentState()
FIXED = OpenAIResponsesModel(model_id="any", params={"conversation": "conv_1"})
BUILDERS = {
    "share this Agent": lambda: ONE,
    "'helper'": lambda: agent(tools=[HELPER.as_tool()]),
    "messages": lambda: agent(messages=MESSAGES),
    "AgentState": lambda: agent(state=STATE),
    "Swarm": lambda: Swarm([agent()]),
    "session_manager": lambda: agent(session_manager=FileSessionManager("one", "sessions")),
    "background_tasks": lambda: agent(background_tasks=True),
    "archive": lambda: agent(context_manager="auto", storage=LocalFileStorage("archive")),
    "MCPClient": lambda: agent(tools=[Connection()]),
    "conversation": lambda: agent(model=FIXED),
}
