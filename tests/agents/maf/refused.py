from agent_framework import (
    Agent,
    BaseAgent,
    FileHistoryProvider,
    FileMemoryProvider,
    FileSystemAgentFileStore,
    InMemoryAgentFileStore,
    InMemoryHistoryProvider,
    TodoFileStore,
    TodoProvider,
    WorkflowBuilder,
    WorkflowContext,
    create_harness_agent,
    executor,
)

from app.model import get_model
from app.tools import clear_notes


def agent(*providers, **options):
    return Agent(get_model(), name="a", context_providers=providers, **options)


class Remote(BaseAgent):
    pass


@executor
async def greet(remote: Remote, ctx: WorkflowContext[str, str]) -> None:
    await ctx.yield_output(remote.name)


def workflow(**options):
    return WorkflowBuilder(start_executor=agent(**options)).build().as_agent(name="flow")


def harness(**options):
    return create_harness_agent(get_model(), file_access_store=InMemoryAgentFileStore(), **options)


def propagating(*providers):
    return agent(tools=[agent(*providers).as_tool(propagate_session=True)])


BUILDERS = {
    "workflow of objects": lambda: WorkflowBuilder(start_executor=greet).build(),
    "agent of another kind": Remote,
    "approval in a nested workflow": lambda: agent(tools=[workflow(tools=[clear_notes]).as_tool()]),
    "conversation": lambda: agent(default_options={"conversation_id": "conv_1"}),
    "conversation in the body": lambda: agent(
        default_options={"extra_body": {"conversation": "c"}}
    ),
    "history in files": lambda: agent(FileHistoryProvider("history")),
    "history as a log": lambda: agent(FileHistoryProvider("history", load_messages=False)),
    "memory elsewhere": lambda: agent(FileMemoryProvider(FileSystemAgentFileStore("elsewhere"))),
    "memory with no extra": lambda: agent(
        FileMemoryProvider(InMemoryAgentFileStore(), scope="all")
    ),
    "todos in files": lambda: agent(TodoProvider(store=TodoFileStore("todos"))),
    "background agents": lambda: create_harness_agent(get_model(), background_agents=[agent()]),
    "shared files": lambda: harness(),
    "files to read": lambda: harness(file_access_disable_write_tools=True),
    "nested approval": lambda: agent(tools=[agent(tools=[clear_notes]).as_tool()]),
    "one history for two": lambda: propagating(InMemoryHistoryProvider()),
}
