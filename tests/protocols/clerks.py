"""A server with several agents that reply alike, and a way to reach them on each protocol."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from fastapi import FastAPI

from app.server import current_turn
from app.server.adapters.contract import Outcome, refuse_name_clash
from app.server.core.errors import ApiError, NoInstructionsError
from app.server.core.events import Answers, ToolCall
from app.server.core.settings import Settings
from app.server.protocols.a2a.routes import A2aFeature
from app.server.protocols.ag_ui.routes import AgUiFeature
from app.server.protocols.chat_completions.routes import ChatCompletionsFeature
from app.server.protocols.responses.routes import ResponsesFeature
from app.server.stores.contract import Key
from app.server.stores.memory.store import MemoryStore
from app.server.turns.rewinding import Rewinding
from app.server.web import auth, boundary
from app.server.web.routes import invocations, sessions
from app.server.web.server import Server
from tests.harness import error_code
from tests.protocols.replaying import user
from tests.protocols.test_storage import events_in


class Clerk:
    """All of them say "OK.". Its state names the agent that heard each prompt."""

    framework, filters = "clerk", ()

    def __init__(self, site, name):
        self.site, self.name = site, name

    def check_tools(self, tools):
        refuse_name_clash(tools, set())

    def check_input(self, prompt):
        if prompt.text == "unfit":
            raise ApiError("invalid_request", "It does not fit.")

    async def run(self, run):
        assert current_turn().agent == self.name
        if run.instructions and self.name == "billing":
            raise NoInstructionsError("invalid_request", "It takes no instructions.")
        said = "answer" if isinstance(run.input, Answers) else run.input.input or run.input.text
        self.site.heard = state = [*(run.state or []), [self.name, said]]
        self.site.instructions = run.instructions
        self.site.runs += 1
        if said == "wait":
            await self.site.gate.wait()
        if said == "fail":
            raise ValueError
        if said == "pay":
            return Outcome(state, [ToolCall("c", "pay", {})])
        run.reply.say("OK.")
        return Outcome(state)


class Site:
    def __init__(self):
        self.store, self.heard, self.runs, self.gate = None, None, 0, asyncio.Event()

    @asynccontextmanager
    async def serving(self, *names):
        """Each server is on the store of the first."""
        settings, app = Settings(), FastAPI(title="Shop")
        agents = {name: lambda _, name=name: Clerk(self, name) for name in names}
        server = Server(settings, lambda *given: self.store or MemoryStore(*given), agents)
        app.state.server, self.store, self.server = server, server.store, server
        server.authenticate = auth.built_in(settings)
        for agent in server.agents.values():
            agent.adapter = Clerk(self, agent.name)
        app.include_router(invocations.router)
        app.include_router(sessions.router)
        server.add(Rewinding(server.settings), app)
        for make in (AgUiFeature, ResponsesFeature, ChatCompletionsFeature, A2aFeature):
            server.add(make(server), app)
        boundary.install(app)
        transport = httpx2.ASGITransport(app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            self.app, self.http = app, http
            yield self

    async def post(self, prompt=None, agent=None, session="s", **fields):
        body = {"prompt": prompt, "agent": agent, "session_id": session, **fields}
        return await self.http.post("/invocations", json=body)

    async def get(self, path):
        return (await self.http.get(path)).json()

    async def head(self, session="s"):
        return await self.store.head(Key(auth.LOCAL_USER, session))

    async def a2a(self, agent, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.http.post(below("/a2a", agent), json=body, headers={"A2A-Version": "1.0"})


def below(path, agent):
    return f"{path}/{agent}" if agent else path


def code(reply):
    return error_code(reply)[1] if reply.is_error else None


def message(text, **fields):
    return {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}], **fields}


def run_body(text):
    return {"threadId": "s", "runId": "r", "messages": [{"id": text, **user(text)}]}


# Each says something in the session "s", and returns the code of its error, if any.


async def by_invocations(site, agent, text):
    return code(await site.post(text, agent))


async def by_responses(site, agent, text):
    body = {"model": agent, "input": text, "conversation": "s"}
    return code(await site.http.post("/v1/responses", json=body))


async def by_chat(site, agent, text):
    body, headers = {"model": agent, "messages": [user(text)]}, {"X-Session-Id": "s"}
    return code(await site.http.post("/v1/chat/completions", json=body, headers=headers))


async def by_ag_ui(site, agent, text):
    reply = await site.http.post(below("/ag-ui", agent), json=run_body(text))
    return code(reply) or events_in(reply)[-1].get("code")


async def by_ag_ui_at_invocations(site, agent, text):
    reply = await site.http.post("/invocations", json=run_body(text) | {"agent": agent})
    return code(reply) or events_in(reply)[-1].get("code")


async def by_a2a(site, agent, text):
    reply = await site.a2a(agent, "SendMessage", message=message(text, contextId="s"))
    if reply.is_success and "error" in reply.json():
        return "wrong_agent" if "wrong_agent" in reply.text else reply.text
    return code(reply) or ("turn_failed" if "TASK_STATE_FAILED" in reply.text else None)
