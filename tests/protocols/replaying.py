"""A Responses client that replays its history, and an agent that says what it heard."""

from contextlib import asynccontextmanager

from app.server.adapters.contract import Outcome
from app.server.core.errors import GuardrailError
from app.server.core.events import Answers, ToolCall
from app.server.stores.contract import Key
from app.server.web.auth import LOCAL_USER
from tests.protocols.test_storage import serving

PICK = [{"type": "function", "name": "pick"}]


class Listener:
    """Its state is all that it has heard. A prompt's last word can make it call a tool."""

    framework = "steered"
    filters = ()

    def __init__(self):
        self.runs = 0

    def check_tools(self, tools):
        pass

    def check_input(self, prompt):
        pass

    async def run(self, run):
        self.runs += 1
        self.seeded = run.state is None and bool(run.seed)
        self.heard = heard = run.state or [message.content for message in run.seed]
        if isinstance(run.input, Answers):
            if any(said.reason == "fail" for said in run.input.decisions.values()):
                raise ValueError
            decided = {call: str(said.approved) for call, said in run.input.decisions.items()}
            for call, result in {**decided, **run.input.results}.items():
                run.reply.result(call, result)
                heard.append(result)
        else:
            heard.append(run.input.text)
            tool = run.input.text.split()[-1]
            calls = [ToolCall(f"c{n}", tool, {}) for n in range(run.input.text.count(tool))]
            if tool in ("spend", *run.client_tools):
                return Outcome(heard, calls)
            if tool == "own":
                run.reply.call(calls[0])
                run.reply.result("c0", "done")
            if tool == "fail":
                run.reply.say("Half.")
                raise ValueError
            if "forbidden" in run.input.text:
                raise GuardrailError
        run.reply.say(f"Reply {len(heard)}.")
        return Outcome(heard)


class Client:
    def __init__(self, server, http):
        self.server, self.http = server, http
        self.agent = server.agent.adapter = Listener()

    async def post(self, input, headers=None, **fields):
        reply = await self.http.post("/responses", json={"input": input, **fields}, headers=headers)
        self.session = reply.headers.get("x-session-id")
        return reply.json()

    async def say(self, history, *new, **fields):
        """The history with the new items and the response's output."""
        history = [*history, *(user(item) if isinstance(item, str) else item for item in new)]
        self.response = await self.post(history, **fields)
        assert not self.response["error"], self.response
        return history + self.response["output"]

    async def chat(self, *prompts, form=list, **fields):
        history = []
        for prompt in prompts:
            history = form(await self.say(history, prompt, **fields))
        return history

    async def delete(self, response):
        assert (await self.http.delete(f"/responses/{response['id']}")).is_success

    def stored(self):
        entry = self.server.cache.get(Key(LOCAL_USER, self.session))
        return b"".join([entry.head, *entry.parts.values()])


@asynccontextmanager
async def connected(**settings):
    async with serving(**settings) as (server, http):
        yield Client(server, http)


def user(text):
    return {"role": "user", "content": text}


def references(items):
    return [{"type": "item_reference", "id": i["id"]} if "id" in i else i for i in items]


def words(items):
    """As a client that keeps only text has it."""
    said = (item for item in items if "role" in item)
    return [{"role": item["role"], "content": item["content"]} for item in said]


def result(call, output):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": output}


def approval(asked, approve=True):
    return {"type": "mcp_approval_response", "approval_request_id": asked["id"], "approve": approve}
