"""An agent whose replies are all alike, and a small client of each protocol. In this process."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

from app.server.adapters.contract import Outcome
from app.server.core.events import Answers, ToolCall
from tests.protocols.test_storage import events_in, serving

NUMBERS = count()
RETRY = "x-stainless-retry-count"


class Agent:
    """Its state is each prompt with the instructions that it came under. "pay" needs approval."""

    framework = "talking"
    filters = ()

    def __init__(self):
        self.runs = self.paid = 0
        self.gate = None

    def check_input(self, prompt):
        pass

    async def run(self, run):
        self.runs += 1
        if gate := self.gate:
            self.gate = None
            await gate.wait()
        self.imported = run.state is None and bool(run.seed)
        said = (m.content for m in run.seed if m.role == "user" and m.content != "approve")
        self.state = run.state or [[text, None] for text in said if "Paid." not in text]
        if isinstance(run.input, Answers):
            self.paid += run.input.decisions["c"].approved
            run.reply.result("c", "Paid.")
        else:
            self.state.append([run.input.text, run.instructions])
            if run.input.text == "pay":
                return Outcome(self.state, [ToolCall("c", "pay", {})])
        run.reply.say("OK.")
        return Outcome(self.state)

    @property
    def heard(self):
        return [prompt for prompt, _ in self.state]


@asynccontextmanager
async def talking(**settings):
    async with serving(**settings) as (server, http):
        server.agent.adapter = http.agent = Agent()
        http.server = server
        yield http


@dataclass
class Exchange:
    prompt: str
    messages: list = field(default_factory=list)
    session: str = ""
    last: object = None


class Client:
    """It holds a chat, as a list of exchanges."""

    rewinds = pays = retries = True

    def __init__(self, http, rules=None, keyed=False):
        self.http, self.rules, self.keyed = http, rules, keyed
        self.name, self.exchanges = f"chat-{next(NUMBERS)}", []

    @property
    def prompts(self):
        return [each.prompt for each in self.exchanges]

    @property
    def messages(self):
        return [message for each in self.exchanges for message in each.messages]

    async def say(self, prompt):
        self.exchanges.append(Exchange(prompt))
        await self.send(prompt)

    async def edit(self, index, prompt):
        del self.exchanges[index:]
        await self.say(prompt)

    async def approve(self):
        await self.send("approve")

    async def post(self, path, body, may_have_key=True):
        has_key = self.keyed and may_have_key
        self.sent = path, body, {"Idempotency-Key": str(next(NUMBERS))} if has_key else {RETRY: "0"}
        reply = await self.http.post(path, json=body, headers=self.headers | self.sent[2])
        assert reply.is_success, reply.text
        self.exchanges[-1].session = reply.headers.get("x-session-id", self.name)
        return reply

    async def retry(self):
        path, body, headers = self.sent
        headers = {RETRY: "1"} if RETRY in headers else headers
        return await self.http.post(path, json=body, headers=self.headers | headers)

    @property
    def headers(self):
        return {}


class Chat(Client):
    async def send(self, text):
        self.exchanges[-1].messages.append({"role": "user", "content": text})
        rules = [{"role": "system", "content": self.rules}] if self.rules else []
        body = {"messages": [*rules, *self.messages], "stream": True}
        chunks = events_in(await self.post("/v1/chat/completions", body))
        said = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
        self.exchanges[-1].messages.append({"role": "assistant", "content": said})


class NamedChat(Chat):
    @property
    def headers(self):
        return {"X-Chat-Id": self.name}


class Items(Client):
    """Responses, replayed with their ids."""

    async def send(self, text):
        exchange, new = self.exchanges[-1], {"role": "user", "content": text}
        if text == "approve":
            asked = exchange.last["output"][-1]["id"]
            new = {"type": "mcp_approval_response", "approval_request_id": asked, "approve": True}
        exchange.messages.append(new)
        body = {"instructions": self.rules, **self.body()}
        exchange.last = (await self.post("/responses", body, len(self.messages) > 1)).json()
        exchange.messages += self.kept(exchange.last["output"])

    def body(self):
        return {"input": self.messages}

    def kept(self, output):
        return output


class Worded(Items):
    pays = False

    def kept(self, output):
        return [{"role": "assistant", "content": output[-1]["content"][0]["text"]}]


class Chained(Items):
    def body(self):
        earlier = [each.last["id"] for each in self.exchanges if each.last]
        return {"input": self.messages[-1:], "previous_response_id": (earlier or [None])[-1]}


class Thread(Client):
    retries = False  # a run that is sent again is a regenerate

    async def send(self, text):
        exchange, body = self.exchanges[-1], {"threadId": self.name, "runId": "r"}
        if text == "approve":
            asked = exchange.last["outcome"]["interrupts"][0]["id"]
            body["resume"] = [{"interruptId": asked, "status": "resolved", "payload": True}]
        else:
            exchange.messages[:] = [{"id": exchange.last, "role": "user", "content": text}]
        reply = await self.post("/ag-ui", body | {"messages": self.messages})
        exchange.last = events_in(reply)[-1]
        assert exchange.last["type"] == "RUN_FINISHED", exchange.last
        exchange.messages.append({"id": f"r{next(NUMBERS)}", "role": "assistant", "content": "OK."})

    async def say(self, prompt, name=None):
        self.exchanges.append(Exchange(prompt, last=name or f"m{next(NUMBERS)}"))
        await self.send(prompt)

    async def edit(self, index, prompt):
        name = self.exchanges[index].messages[0]["id"]
        del self.exchanges[index:]
        await self.say(prompt, name)


class Tasks(Client):
    rewinds = False

    @property
    def headers(self):
        return {"A2A-Version": "1.0"}

    async def send(self, text):
        message = {"messageId": f"m{next(NUMBERS)}", "role": "ROLE_USER", "contextId": self.name}
        params = {"message": message | {"parts": [{"text": text}]}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
        reply = await self.post("/a2a", body)
        assert "result" in reply.json(), reply.text
