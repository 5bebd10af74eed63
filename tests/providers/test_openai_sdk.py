"""The SDK sends the same request whether or not its plain fields are skipped."""

import httpx2
import pytest
from openai import AsyncOpenAI, omit
from openai._utils import _transform
from openai.types.chat import ChatCompletionMessage

from app.server.providers import transport
from app.server.providers.sdks.openai import skip_plain_fields
from tests.providers.tickets import model_calls

HELLO = {"role": "user", "content": [{"type": "text", "text": "Grüße"}]}
TOOL = {"type": "function", "name": "ring", "parameters": {"type": "object"}, "strict": None}


async def sent(fields):
    bodies = []

    def note(request):
        bodies.append(request.content)
        return httpx2.Response(200, json={})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(note))
    async with AsyncOpenAI(api_key="none", http_client=http) as client:
        route = client.responses if "input" in fields else client.chat.completions
        await route.with_raw_response.create(model="any", **fields)
    return bodies


@pytest.mark.parametrize(
    ("fields", "walked"),
    [
        ({"messages": [HELLO], "temperature": 0.5}, False),
        ({"input": [HELLO], "tools": [TOOL]}, False),
        ({"input": "hi"}, False),
        ({"messages": (HELLO,)}, True),
        ({"messages": [HELLO | {"name": omit}]}, True),
        ({"messages": [HELLO, ChatCompletionMessage(role="assistant", content="Hi")]}, True),
        ({"input": [HELLO], "tools": [TOOL | {"async_": True}]}, True),
    ],
)
async def test_the_request_is_the_sdks_own(fields, walked, monkeypatch):
    expected, original, given = await sent(fields), _transform.async_transform, {}

    async def spy(data, expected_type):
        given.update(data)
        return await original(data, expected_type)

    monkeypatch.setattr(_transform, "async_transform", spy)
    skip_plain_fields(_transform)
    monkeypatch.setattr(transport, "WIRES", [])  # the request is to go out as the SDK made it
    with model_calls().begin("agent", is_helper=False):
        assert await sent(fields) == expected
    assert any(given.get(name) for name in ("messages", "input", "tools")) == walked


def test_an_sdk_whose_walk_has_changed_is_left_alone(monkeypatch):
    async def changed(data, expected_type, location): ...

    monkeypatch.setattr(_transform, "async_transform", changed)
    skip_plain_fields(_transform)
    assert _transform.async_transform is changed
