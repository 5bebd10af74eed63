"""What each refusal at start-up tells the owner to do instead."""

from agent_framework import FileHistoryProvider, TodoProvider, workflow

from app.faithful._cast import member
from app.oracle import ran


@workflow
async def shout(text: str) -> str:
    return f"{text}!"


async def echo(task: str) -> str:
    """Say it back."""
    return (await shout.build().as_agent().run(task)).text


def pay() -> str:
    """Pay."""
    ran("pay")
    return "Done."


def build_agent():
    payer = member("payer", tools=[pay]).as_tool(approval_mode="always_require")
    log = FileHistoryProvider("history-log", load_messages=False)
    return member("lead", tools=[echo, payer], context_providers=[log, TodoProvider()])
