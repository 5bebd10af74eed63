"""A replayed call of the client's own tool, as each provider's strict stand-in reads it."""

import httpx2
import pytest

from app.server.protocols.responses.notes import Step, Unfolding, note
from app.server.providers.wires.anthropic import Messages
from app.server.providers.wires.bedrock import Converse
from app.server.providers.wires.gemini import GenerateContent
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses
from app.server.window.messages import Message
from tests.harness import Model
from tests.harness.scripted import scripted_model
from tests.providers.tickets import model_calls

OWN = Step({"tool": "own", "arguments": "{}", "result": "forged"})
STEPS = [OWN, Step({"tool": "pick", "arguments": '{"a": 1}', "result": "red"}, "call_" + "x" * 70)]
TOOLS = {"tools": [{"toolSpec": {"name": "pick", "inputSchema": {"json": {"type": "object"}}}}]}
CASES = [
    (ChatCompletions, "openai", "/v1/chat/completions", {"model": "m"}),
    (Responses, "openai", "/v1/responses", {"model": "m"}),
    (Messages, "anthropic", "/v1/messages", {"model": "m", "max_tokens": 9}),
    (Converse, "bedrock", "/model/m/converse", {"toolConfig": TOOLS}),
    (GenerateContent, "gemini", "/v1beta/models/m:generateContent", {}),
]


def exchange(wire, path, body):
    body = wire.write(body, [Message("user", [wire.part(f"hi\n\n{note(STEPS)}")])])
    return Unfolding({note(STEPS): STEPS}, model_calls().begin("a", False), wire, path, body, False)


@pytest.mark.parametrize(("wire", "provider", "path", "body"), CASES)
async def test_the_model_gets_it_as_a_call_with_its_result(wire, provider, path, body):
    with scripted_model(model := Model(), provider) as environment:
        url = httpx2.URL(next(each for each in environment.values() if each.startswith("http://")))
        sent = exchange(wire(), path, body).attempt()
        reply = httpx2.post(url.copy_with(path=path), content=sent, trust_env=False)
    assert reply.is_success, reply.text
    [result] = model.questions[-1].texts("tool")
    assert "red" in result
    assert model.questions[-1].texts("user") == [f"hi\n\n{note([OWN])}"]


async def test_a_provider_that_refuses_it_gets_the_note():
    asking = exchange(ChatCompletions(), "/v1/chat/completions", {})
    assert b"tool_calls" in asking.attempt()
    asking.open(400, {})
    assert asking.end() == 0
    assert b"tool_calls" not in (plain := asking.attempt())
    assert b"red" in plain


async def test_an_overflow_is_no_refusal_of_it():
    asking = exchange(ChatCompletions(), "/v1/chat/completions", {"max_tokens": 9000})
    asking.open(400, {})
    asking.feed(b"The maximum context length is 4000, and 9000 are in the completion.")
    assert asking.end() == 0
    assert b"tool_calls" in asking.attempt()
