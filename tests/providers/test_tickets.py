"""Which requests the server reads, and what a feature can do with a turn's steps."""

import asyncio
import json
from contextvars import copy_context

import httpx2
import pytest

from app.server.adapters.tool_calls import ToolCalls
from app.server.core.context import ToolThreads
from app.server.core.events import Answers, ToolCall
from app.server.core.steps import StepHooks, Steps
from app.server.providers import sdks
from tests.providers.tickets import model_calls

ASKING = {"messages": [{"role": "user", "content": "hi"}]}
CHAT = "http://model.test/chat/completions"
REPLY = {
    "choices": [{"index": 0, "message": {"content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 3, "completion_tokens": 2},
}


class Recorder(StepHooks):
    def __init__(self, replies=None):
        self.steps, self._replies = [], replies or {}

    def answer(self, step):
        return self._replies.get(step.id)

    def after_step(self, step):
        self.steps.append(step)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def http(sent):
    def answer(request):
        sent.append((json.loads(request.content), asyncio.get_running_loop()))
        return httpx2.Response(401 if "refusing" in request.url.host else 200, json=REPLY)

    sdks.install()
    return httpx2.AsyncClient(transport=httpx2.MockTransport(answer))


def was_read(body):
    return "prompt_cache_key" in body


async def test_only_the_request_under_a_ticket_is_read(http, sent):
    calls, note = model_calls(), {"input": "Refund sent"}
    with calls.begin("helper", is_helper=True):
        await http.post("http://refusing.test/chat/completions", json=ASKING)
    await http.post("http://tickets.test/tickets/7/responses", json=note)
    with calls.begin("agent", is_helper=False):
        await http.post(CHAT, json=ASKING)
        await http.post("http://tickets.test/tickets/7/responses", json=note)
    assert [was_read(body) or body for body, _ in sent] == [True, note, True, note]
    assert (calls.usage.input_tokens, calls.usage.output_tokens) == (3, 2)


async def test_whoever_reads_a_stream_does_not_have_its_ticket(http, sent):
    async def pieces():
        yield "begun"
        await http.post(CHAT, json=ASKING)

    async for _ in model_calls().begin("agent", is_helper=False).stream(pieces()):
        await http.post(CHAT, json=ASKING)
    assert [was_read(body) for body, _ in sent] == [False, True]


async def test_a_ticket_that_was_closed_elsewhere_is_void(http, sent):
    call = model_calls().begin("agent", is_helper=False)
    call.open()
    copy_context().run(call.close)
    await http.post(CHAT, json=ASKING)
    assert [body for body, _ in sent] == [ASKING]


async def test_a_blocking_tools_own_loop_sends_from_the_servers(http, sent):
    calls = model_calls()

    async def ask():
        with calls.begin("helper", is_helper=True):
            return (await http.post(CHAT, json=ASKING)).json()

    assert await asyncio.wrap_future(ToolThreads().submit(asyncio.run, ask())) == REPLY
    assert [loop for _, loop in sent] == [asyncio.get_running_loop()]


async def test_a_feature_sees_each_step_and_can_answer_it(http, sent):
    async def turn(recorder):
        calls = model_calls(recorder)
        tools = ToolCalls(Answers(), (), steps=calls.steps)
        with calls.begin("agent", is_helper=False):
            said = (await http.post(CHAT, json=ASKING)).json()
        if not isinstance(result := tools.before(ToolCall("c1", "look", {"at": "x"})), str):
            tools.after("c1", result := "Found.")
        return said, result, tools.started, calls.usage.input_tokens

    first = Recorder()
    assert await turn(first) == (REPLY, "Found.", {"c1"}, 3)
    model, tool = first.steps
    assert (model.kind, model.name, model.request["messages"]) == (
        "model",
        "agent",
        ASKING["messages"],
    )
    assert (tool.kind, tool.name, tool.request) == ("tool", "look", {"at": "x"})
    again = Recorder({step.id: step.reply for step in first.steps})
    assert await turn(again) == (REPLY, "Found.", set(), 3)
    assert len(sent) == 1


def test_a_steps_id_does_not_depend_on_how_parallel_agents_interleave():
    def ids(order):
        steps = Steps()
        return sorted(steps.begin("model", n, "").id for n in order)

    assert ids("aab") == ids("aba") == ["/model/a/1", "/model/a/2", "/model/b/1"]
