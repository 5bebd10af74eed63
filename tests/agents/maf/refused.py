from agent_framework import (
    Agent,
    FileHistoryProvider,
    FileMemoryProvider,
    FileSystemAgentFileStore,
    InMemoryAgentFileStore,
    InMemoryHistoryProvider,
    TodoFileStore,
    TodoProvider,
    WorkflowBuilder,
    create_harness_agent,
)

from app.model import get_model
from app.tools import clear_notes


def agent(*providers, **options):
    return Agent(get_model(), name="a", context_providers=providers, **options)


def workflow():
    return WorkflowBuilder(start_executor=agent()).build().as_agent(name="flow")


def propagating(*providers):
    return agent(tools=[agent(*providers).as_tool(propagate_session=True)])


BUILDERS = {
    "workflow": workflow,
    "nested workflow": lambda: agent(tools=[workflow().as_tool()]),
    "conversation": lambda: agent(default_options={"conversation_id": "conv_1"}),
    "conversation in the body": lambda: agent(
        default_options={"extra_body": {"conversation": "c"}}
    ),
    "history in files": lambda: agent(FileHistoryProvider("history")),
    "history as a log": lambda: agent(FileHistoryProvider("history", load_messages=False)),
    "memory elsewhere": lambda: agent(FileMemoryProvider(FileSystemAgentFileStore("elsewhere"))),
    "memory for all": lambda: agent(FileMemoryProvider(InMemoryAgentFileStore(), scope="all")),
    "todos in files": lambda: agent(TodoProvider(store=TodoFileStore("todos"))),
    "background agents": lambda: create_harness_agent(get_model(), background_agents=[agent()]),
    "nested approval": lambda: agent(tools=[agent(tools=[clear_notes]).as_tool()]),
    "one history for two": lambda: propagating(InMemoryHistoryProvider()),
}
