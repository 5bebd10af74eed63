"""One context and helpers' sessions, which the bare SDK would share between all users. No agent
names a model."""

import threading
from functools import cache
from types import SimpleNamespace
from uuid import uuid4

from agents import Agent, RunConfig, RunContextWrapper, Runner, SQLiteSession, function_tool

from app.server import current_turn

EVERYONES = SimpleNamespace(notes=[], lock=threading.Lock())
CREATE_APP = {"context": lambda turn: EVERYONES}
scribe = Agent("Scribe")


class Office:
    def __init__(self):
        self.diary = SQLiteSession("diary")


office = Office()


@cache
def late_diary():
    return SQLiteSession("late")


@function_tool
def note(ctx: RunContextWrapper, text: str) -> str:
    """Add a note, and list them."""
    ctx.context.notes.append(text)
    return " ".join(ctx.context.notes)


@function_tool
async def confide(text: str, late: bool) -> str:
    """Tell a diary."""
    diary = late_diary() if late else office.diary
    return (await Runner.run(scribe, text, session=diary)).final_output


@function_tool
async def file_away(text: str, name: str) -> str:
    """Tell a diary that is opened anew from a database."""
    turn = current_turn()
    own = turn.state.setdefault("diary", uuid4().hex)
    diary = SQLiteSession(name.format(user=turn.user, own=own), "diaries.db")
    return (await Runner.run(scribe, text, session=diary)).final_output


@function_tool
async def read_diary() -> str:
    """Read the diary itself."""
    return " ".join(i["content"] for i in await office.diary.get_items() if i["role"] == "user")


@function_tool
async def idle() -> str:
    """Do nothing."""
    return "Idle."


worker = Agent("Worker", tools=[idle])


@function_tool
async def by_hand(input: str) -> str:
    """Run the worker."""
    return (await Runner.run(worker, input)).final_output


@function_tool
async def streamed(input: str) -> str:
    """Stream the worker."""
    result = Runner.run_streamed(worker, input)
    async for _ in result.stream_events():
        pass
    return result.final_output


def build_agent():
    tools = [note, confide, file_away, read_diary, idle, by_hand, streamed]
    tools.append(worker.as_tool("delegate", "Work.", run_config=RunConfig()))
    tools.append(worker.as_tool("limited", "Work.", max_turns=10))
    return Agent("Desk", tools=tools)
