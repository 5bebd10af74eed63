# mypy: ignore-errors
"""Files, reasoning and progress, checked with your agent."""

import base64
import json
import secrets
from dataclasses import replace

import pytest

from .subject import THOUGHT, ApiError, Call, ExternalTool, Feature, answer, current_turn


def frames(response):
    lines = response.text.split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def most_in_a_request(model, prompt, text):
    return max(json.dumps(question.body).count(text) for question in model.asked(prompt))


def test_an_image_reaches_the_model_once_in_each_turn(server, model, conversing):
    image = base64.b64encode(b"\x89PNG" + secrets.token_hex(16).encode()).decode()
    first, second = model.script(), model.script()
    reply = server.ask(first, files=[{"name": "photo.png", "data": image}])
    server.ask(second, reply["session_id"])

    assert [most_in_a_request(model, prompt, image) for prompt in (first, second)] == [1, 1]


def test_a_text_file_goes_in_as_text(server, model, conversing):
    data = base64.b64encode(b"\xef\xbb\xbfitem,count\r\nlanterns,7\r\n").decode()
    server.ask(prompt := model.script(), files=[{"name": "Stock List.CSV", "data": data}])

    assert most_in_a_request(model, prompt, "lanterns,7")


def test_reasoning_is_no_part_of_the_reply(server, model, conversing):
    def thinking(question):
        return replace(answer(question, model.answer()), signature="dGVzdA==", thinks=True)

    *_, done = frames(server.post(model.script(thinking), stream=True))

    assert THOUGHT.strip() not in done["result"]


def test_progress_reaches_the_client_and_not_the_model(server, model, conversing, request):
    async def count_pages(arguments):
        current_turn().progress("12 of 40 pages")
        return "Counted."

    class Counting(Feature):
        async def prepare(self, session, prepared):
            return replace(prepared, tools=[*prepared.tools, tool])

    def calling(question):
        """In a team, the first to be asked may only choose who speaks."""
        return calls.pop() if calls and tool.name in question.tools else model.answer()

    served, calls = server.http.app.state.server, [Call("count_pages")]
    tool = ExternalTool("count_pages", "Count.", {"type": "object", "properties": {}}, count_pages)
    try:
        server.adapter.check_tools([tool])
    except ApiError:
        pytest.skip("the server cannot add a tool to this agent")
    served.features.append(Counting())
    request.addfinalizer(served.features.pop)
    sent = frames(server.post(prompt := model.script(*[calling] * 10), stream=True))

    assert "12 of 40 pages" in [frame.get("message") for frame in sent if isinstance(frame, dict)]
    assert not most_in_a_request(model, prompt, "12 of 40")
