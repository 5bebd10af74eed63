"""Objects of the framework that are made once, and that tools or providers fill."""

from agent_framework import (
    AgentExecutor,
    AgentSession,
    ContextProvider,
    FileAccessProvider,
    InMemoryAgentFileStore,
    WorkflowBuilder,
)

from app.faithful._cast import member
from app.server import current_turn

helper, session, step = member("helper"), AgentSession(), AgentExecutor(member("step"))
sessions = {}


async def consult(task: str, whose: str) -> str:
    """Ask the helper, on the module's session or on one that is kept under a name."""
    chosen = sessions.setdefault(whose, AgentSession()) if whose else session
    return (await helper.run(task, session=chosen)).text


async def flow(task: str) -> str:
    """Run a new workflow around the module's step."""
    return (await WorkflowBuilder(start_executor=step).build().run(task)).get_outputs()[0].text


class Diary(ContextProvider):
    def __init__(self):
        super().__init__("diary")
        self.lines, self.by_user = [], {}

    async def before_run(self, *, context, **_):
        own = self.by_user.setdefault(current_turn().user, [])
        context.extend_instructions(self.source_id, f"Diary: {[*self.lines, *own]}")
        lines = self.lines if current_turn().context.get("careless") else own
        lines += [message.text for message in context.input_messages]


def build_agent():
    files = FileAccessProvider(
        InMemoryAgentFileStore(),
        session_scoped=True,
        disable_readonly_tool_approval=True,
        disable_write_tool_approval=True,
    )
    return member("clerk", tools=[consult, flow], context_providers=[Diary(), files])
