"""Objects of the framework that are made once, and that tools or providers fill."""

from dataclasses import dataclass

from agent_framework import (
    AgentExecutor,
    AgentSession,
    ContextProvider,
    FileAccessProvider,
    InMemoryAgentFileStore,
    WorkflowBuilder,
)

from app.faithful._cast import member
from app.oracle import ran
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


@dataclass
class Profile:
    plan: str = "none"


class Diary(ContextProvider):
    def __init__(self):
        super().__init__("diary")
        self.lines, self.by_user, self.profile, self.city = [], {}, Profile(), None

    def move(self, city: str) -> str:
        """Note where the user lives."""
        self.city = city
        return "Noted."

    async def before_run(self, *, context, **_):
        turn, words = current_turn(), [message.text for message in context.input_messages]
        own = self.by_user.setdefault(turn.user, [])
        self.profile.plan = turn.context.get("plan", self.profile.plan)
        known = f"Diary: {[*self.lines, *own]} {self.profile.plan} {self.city}"
        context.extend_instructions(self.source_id, known)
        own += words
        self.lines += words

    async def after_run(self, **_):
        if self.city:
            ran("after_run", city=self.city)


def build_agent():
    files = FileAccessProvider(
        InMemoryAgentFileStore(),
        session_scoped=True,
        disable_readonly_tool_approval=True,
        disable_write_tool_approval=True,
    )
    diary = Diary()
    return member("clerk", tools=[consult, flow, diary.move], context_providers=[diary, files])
