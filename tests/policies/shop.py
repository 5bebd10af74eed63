"""`create_app` in this process, around an agent that does what its prompt says."""

import asyncio
from contextlib import AsyncExitStack

import httpx2

from app.server import Settings, create_app, current_turn, project
from app.server.adapters.contract import Outcome
from app.server.core.events import Prompt, ToolCall
from app.server.protocols.a2a.routes import A2aFeature
from app.server.protocols.ag_ui.routes import AgUiFeature
from app.server.protocols.chat_completions.routes import ChatCompletionsFeature
from app.server.protocols.responses.routes import ResponsesFeature
from app.server.stores.sqlite.store import SqliteStore
from app.server.turns.replicas import ACROSS_REPLICAS

USERS = ("ana", "ben", "mia", "max", "dora", "webui")
SETTINGS = {
    "auth": "api-key",
    "api_keys": ",".join(f"{user}:key-of-{user}" for user in USERS),
    "roles": "ana:manager,mia:manager,max:manager,dora:director,webui:manager,webui:eve:director",
    "gateways": "webui",
}
PROTOCOLS = (AgUiFeature, ResponsesFeature, ChatCompletionsFeature, A2aFeature)
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}}
TOKENS = 15


def by_amount(arguments):
    return [None, "manager", "director"][(arguments["amount"] > 100) + (arguments["amount"] > 999)]


class Cashier:
    """`refund 5 500` pauses at two calls. `think 3` makes three model calls, and then may `wait`
    or `fail`. Its state is the list of its prompts and its calls' results."""

    framework, filters, input_schema = "cashier", (), None

    def __init__(self, shop):
        self.shop = shop

    def check_input(self, prompt):
        pass

    def check_tools(self, tools):
        pass

    def parameters(self, tool):
        return SCHEMA if tool == "refund" else None

    async def run(self, run):
        state = run.state or {"history": []}
        if not isinstance(run.input, Prompt):
            return await self._resume(run, state)
        self.shop.heard = state["history"] = [*state["history"], run.input.text]
        self.shop.context = current_turn().context
        word, *rest = run.input.text.split()
        if word == "refund":
            calls = [ToolCall(f"c{n}", "refund", {"amount": int(n)}) for n in rest]
            run.reply.say("Let me ask.")
            return Outcome(state | {"waiting": rest}, calls)
        for _ in range(int(rest[0]) if word == "think" else 0):
            with run.model_call("cashier", helper=True) as call:
                self.shop.model_calls += 1
                if "wait" in rest:
                    await self.shop.gate.wait()
                call.step.replayed = "replayed" in rest
                call.count(10, 5)
            await asyncio.sleep(0)
        if "fail" in rest:
            raise ValueError
        run.reply.say("OK.")
        return Outcome(state)

    async def _resume(self, run, state):
        for amount in state.pop("waiting"):
            call = ToolCall(f"c{amount}", "refund", {"amount": int(amount)})
            if not isinstance(result := run.tool_calls.before(call), str):
                self.shop.paid.append((result.arguments["amount"], current_turn().approver))
                run.tool_calls.after(call.id, result := "refunded")
            run.reply.result(call.id, result)
            state["history"].append(result)
        if self.shop.is_slow:
            await self.shop.gate.wait()
        run.reply.say("Settled.")
        return Outcome(state)


class Shop:
    """Its replicas share one SQLite file."""

    def __init__(self, folder, monkeypatch):
        self.paid, self.heard, self.context, self.model_calls = [], [], None, 0
        self.gate, self.is_slow = asyncio.Event(), False
        self.replicas, self._url = [], f"sqlite:///{folder}/shop.db"
        wiring = {
            "adapter": lambda given, setup: Cashier(self),
            "store": SqliteStore,
            "features": lambda server: [make(server) for make in PROTOCOLS],
            "COORDINATION": ACROSS_REPLICAS,
        }
        for name, value in wiring.items():
            monkeypatch.setattr(project, name, value, raising=False)

    async def open(self, settings=None, **options):
        settings = Settings(**SETTINGS | {"store_url": self._url} | (settings or {}))
        self.replicas.append(replica := Replica(create_app(None, settings=settings, **options)))
        await replica.stack.enter_async_context(replica.server.serving())
        return replica


class Replica:
    def __init__(self, app):
        self.app, self.server, self.stack = app, app.state.server, AsyncExitStack()
        transport = httpx2.ASGITransport(app)
        self._http = httpx2.AsyncClient(transport=transport, base_url="http://localhost")

    async def send(self, method, path, body=None, user="ana", **headers):
        headers["Authorization"] = f"Bearer key-of-{user}"
        return await self._http.request(method, path, json=body, headers=headers)

    async def say(self, prompt=None, session="s", user="ana", **fields):
        body = {"prompt": prompt, "session_id": session, **fields}
        return await self.send("POST", "/invocations", body, user)

    async def ask(self, prompt, session="s", user="ana"):
        """The ids of the approvals that it pauses for."""
        return [each["id"] for each in (await self.say(prompt, session, user)).json()["approvals"]]

    async def answer(self, approval, approved=True, **more):
        return await self.say(approvals=[{"id": approval, "approved": approved, **more}])

    async def inbox(self, user="mia", **headers):
        return (await self.send("GET", "/approvals", user=user, **headers)).json()["approvals"]

    async def decide(self, approval, user="mia", approved=True, **more):
        """Returns when any turn that it began has ended."""
        reply = await self.send(
            "POST", f"/approvals/{approval}", dict(approved=approved, **more), user
        )
        await self.idle()
        return reply

    async def idle(self):
        await until(lambda: not self.server.turns.busy)

    async def read(self, session="s"):
        return (await self.send("GET", f"/sessions/{session}")).json()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)
