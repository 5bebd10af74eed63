"""An app/main.py that serves all of an agent file's SETUPS, so that one process tests them all.

A request's context names the set-up, and may hold inputs that only protocols give an adapter.
"""

import asyncio
from dataclasses import replace
from functools import cache

from app.agent import REFUSED, SETUPS, build_agent
from app.server import Caller, create_app, current_turn
from app.server.adapters.contract import RUN, ExternalTool, Setup
from app.server.core.errors import StartupError
from app.server.core.events import Answers, Decision, TextMessage
from app.server.project import adapter as Adapter
from app.server.turns.values import TurnRequest

app = create_app(build_agent)
Served = type(Adapter(build_agent, Setup()))
run_adapter = Served.run


@cache
def adapter(name):
    return Adapter(SETUPS[name], Setup())


async def shout(arguments):
    return "SHOUTED"


async def run_chosen(_, run):
    context = current_turn().context
    chosen = adapter(context["setup"])
    schema = {"type": "object", "properties": {}}
    tools = [ExternalTool("shout", "Of the server.", schema, shout)]
    tools += [ExternalTool(name, "Of the client.", schema) for name in context.get("tools", ())]
    chosen.check_tools(tools)
    run = replace(
        run,
        tools=tools,
        state=context.get("state", run.state),
        seed=[TextMessage(*message) for message in context.get("seed", ())],
        instructions=context.get("instructions"),
        history_turns=context.get("window", run.history_turns),
    )
    RUN.set(run)
    return await run_adapter(chosen, run)


Served.run = run_chosen


@app.post("/results/{session}")
async def results(session: str, body: dict):
    decisions = {name: Decision(said) for name, said in body.pop("approvals", {}).items()}
    request = TurnRequest(Answers(decisions, body.pop("client_results", {})), **body)
    turn = app.state.server.turns.start(Caller("local"), session, "-", request)
    return (await turn.result()).text


@app.get("/refusal/{name}")
async def refusal(name: str):
    try:
        Adapter(REFUSED[name], Setup())
    except StartupError as error:
        return str(error)
    return "accepted"


@app.get("/tasks")
async def tasks():
    """The tasks that turns started and that are still running."""
    names = (task.get_coro().__qualname__ for task in asyncio.all_tasks())
    return [name for name in names if not name.startswith(("Server.", "Lifespan", "Request"))]
