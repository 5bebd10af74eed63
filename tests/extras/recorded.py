"""The real server and the extra `console` in this process, around a minimal agent."""

import json
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx2
from fastapi import FastAPI

from app.server import current_turn
from app.server.adapters.contract import Outcome
from app.server.adapters.tool_calls import as_call
from app.server.core.project import Project
from app.server.core.settings import Settings
from app.server.extras.console.feature import ConsoleFeature
from app.server.stores.contract import Key
from app.server.turns.replicas import ACROSS_REPLICAS
from app.server.web import boundary
from app.server.web.routes import invocations, sessions
from app.server.web.server import Server
from tests.extras.services import bearer
from tests.stores.storage import CLASSES, environment

USERS = {
    "AGENT_AUTH": "api-key",
    "AGENT_API_KEYS": "ana:key-of-ana-123,bo:key-of-bo-1234,olga:key-of-olga-12",
    "AGENT_ROLES": "olga:operator,bo:manager",
}
KEYS = dict(entry.split(":") for entry in USERS["AGENT_API_KEYS"].split(","))
INSTRUCTIONS = {"role": "system", "content": "Be of help."}


class Chatting:
    """An adapter on Chat Completions. A turn's `context` goes into each request, and any tool
    gives back its arguments and the caller's token."""

    framework = "chatting"
    filters = ()

    def __init__(self, http):
        self._http = http

    def check_input(self, prompt):
        pass

    async def run(self, run):
        history = run.window(run.state or [], lambda message: message["role"] == "user")
        history.append({"role": "user", "content": run.input.text})
        while True:
            body = {
                "model": "gpt-4o",
                "messages": [INSTRUCTIONS, *history],
            } | current_turn().context
            with run.model_call("desk", helper=False):
                response = await self._http.post("chat/completions", json=body)
            history.append(said := response.raise_for_status().json()["choices"][0]["message"])
            if not said.get("tool_calls"):
                run.reply.say(said["content"])
                return Outcome(history)
            for given in said["tool_calls"]:
                call = as_call(given["id"], *map(given["function"].get, ("name", "arguments")))
                run.tool_calls.before(call)
                result = json.dumps([call.arguments.pop("text", ""), current_turn().token])
                run.tool_calls.after(call.id, result)
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


class Desk:
    def __init__(self, kind, to_model):
        coordination = ACROSS_REPLICAS if CLASSES[kind].shared else None
        agents = dict.fromkeys(("support", "billing"), lambda _: Chatting(to_model))
        project = Project(framework=Chatting.framework)
        self.server = Server(Settings(), CLASSES[kind], agents, None, project, coordination)
        app = FastAPI()
        app.state.server = self.server
        app.include_router(invocations.router)
        app.include_router(sessions.router)
        self.server.add(ConsoleFeature(self.server), app)
        boundary.install(app)
        transport = httpx2.ASGITransport(app)
        self.http = httpx2.AsyncClient(transport=transport, base_url="http://localhost")

    async def send(self, user, method, path, body=None, /, **query):
        headers = bearer(KEYS[user])
        return await self.http.request(method, path, json=body, params=query, headers=headers)

    async def ask(self, prompt, session="s", user="ana", status=200, **fields):
        body = {"prompt": prompt, "session_id": session, **fields}
        response = await self.send(user, "POST", "/invocations", body)
        assert response.status_code == status, response.text

    async def admin(self, path, **query):
        response = await self.send("olga", "GET", f"/admin/{path}", **query)
        assert response.status_code == 200, response.text
        return response.json()

    async def turn(self, number, session="s", user="ana", **query):
        path = f"sessions/{quote(session, safe='')}/turns/{number}"
        return await self.admin(path, user=user, **query)

    async def listed(self, **filters):
        return [row["session_id"] for row in (await self.admin("sessions", **filters))["sessions"]]

    async def rate(self, turn, rating, session="s", user="ana", **more):
        path = f"/sessions/{session}/turns/{turn}/feedback"
        return await self.send(user, "PUT", path, {"rating": rating, **more})

    async def stored(self, session="s", user="ana"):
        """The console's parts as the store has them, whatever the head says."""
        names = [f"{kind}/{n}" for kind in ("steps", "failed", "feedback") for n in range(1, 9)]
        return await self.server.store.read(Key(user, session), names)


@asynccontextmanager
async def desk_on(kind, model, variables):
    url, headers = model.environment["OPENAI_BASE_URL"], bearer(model.environment["OPENAI_API_KEY"])
    async with httpx2.AsyncClient(base_url=url, headers=headers, verify=False) as to_model:
        with environment(USERS | variables):
            made = Desk(kind, to_model)
            running = made.server.available()
            await running.__aenter__()
        try:
            yield made
        finally:
            await running.__aexit__(None, None, None)
