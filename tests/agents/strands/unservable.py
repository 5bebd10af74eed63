"""Each builder's name is a word that its refusal must have."""

from strands import Agent
from strands.agent.state import AgentState
from strands.interventions import InterventionHandler
from strands.models.openai_responses import OpenAIResponsesModel
from strands.multiagent import Swarm
from strands.session import FileSessionManager
from strands.storage import LocalFileStorage
from strands.tools import ToolProvider
from strands.vended_memory_stores.file_memory_store import FileMemoryStore
from strands.vended_plugins.context_offloader import ContextOffloader

from app.model import get_model


class Connection(ToolProvider):
    async def load_tools(self, **options):
        return []

    def add_consumer(self, consumer_id, **options):
        pass

    def remove_consumer(self, consumer_id, **options):
        pass


class OwnStore:
    name, description, extraction, writable = "own", None, None, True

    async def add(self, content, metadata=None):
        pass


class OwnManager(FileSessionManager):
    """It may do more than save."""


class Dogwood(InterventionHandler):
    """Stands for DogwoodAuthorization, whose engine is not installed."""

    name, _policies = "dogwood-authorization", "permit(principal, action, resource) when temporal"


def agent(**options):
    return Agent(**{"model": get_model()} | options)


STATE, MANAGED = AgentState(), agent(name="helper", context_manager="auto")
FIXED = OpenAIResponsesModel(model_id="any", params={"conversation": "conv_1"})
FILED = agent(session_manager=FileSessionManager("one", "sessions"))
BUILDERS = {
    "ContextOffloader": lambda: agent(plugins=[ContextOffloader(LocalFileStorage("aside"))]),
    "a Graph or a Swarm": lambda: "text",
    "'helper'": lambda: agent(tools=[MANAGED.as_tool()]),
    "context_manager": lambda: MANAGED,
    "AgentState": lambda: agent(state=STATE),
    "The Swarm": lambda: Swarm([agent()], session_manager=OwnManager("two", "sessions")),
    "the extra `memory`": lambda: agent(memory_manager={"stores": [FileMemoryStore(name="a")]}),
    "Dogwood": lambda: agent(interventions=[Dogwood()]),
    "per_user": lambda: agent(memory_manager={"stores": [OwnStore()]}),
    "session_manager": lambda: FILED,
    "background_tasks": lambda: agent(background_tasks=True),
    "archive": lambda: agent(context_manager="auto", storage=LocalFileStorage("archive")),
    "MCPClient": lambda: agent(tools=[Connection()]),
    "conversation": lambda: agent(model=FIXED),
}
