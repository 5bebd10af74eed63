"""A project handles each provider's calls, whichever one its answers name."""

import subprocess
import sys

import httpx2
import pytest

from app.server.core.errors import ApiError
from app.server.core.importing import when_imported
from app.server.providers import sdks
from app.server.window.messages import Media
from app.server.window.window import Entry, Window
from tests.harness import ROOT, render
from tests.harness.projects import project_environment
from tests.providers.tickets import model_calls

SAID = [{"role": "user", "content": "hi"}]
GEMINI = "/v1beta/models/any:generateContent"
CALLS = {
    "/v1/chat/completions": {"messages": SAID},
    "/v1/responses": {"input": SAID},
    "/v1/messages": {"model": "any", "messages": SAID},
    "/v1/publishers/anthropic/models/any:rawPredict": {"anthropic_version": "1", "messages": SAID},
    "/model/any/invoke": {"anthropic_version": "1", "messages": SAID},
    "/model/any/converse": {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
    GEMINI: {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]},
}
OTHERS = {
    "/v1/messages": {"to": "+1555", "text": "Your parcel has left."},
    "/forms/7/responses": {"answers": ["yes"]},
    "/v1/publishers/mistralai/models/any:rawPredict": {"model": "any", "messages": SAID},
}


def post(calls, path, body):
    sdks.install()
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(401)))
    with calls.begin("agent", is_helper=False):
        http.post(f"http://model.test{path}", json=body)


@pytest.mark.parametrize(("requests", "are_read"), [(CALLS, True), (OTHERS, False)])
async def test_a_call_is_known_by_its_own_address_and_body(requests, are_read):
    for path, body in requests.items():
        calls, read = model_calls(), []
        calls.exchange = lambda *given, read=read: read.append(given)
        post(calls, path, body)
        assert bool(read) == are_read, path


async def test_a_file_is_judged_by_the_calls_own_format():
    def with_gif(of_prompt):
        turn = Entry.of("hi")
        turn.media, turn.files = {"f1": 4}, ["f1"] if of_prompt else []
        calls = model_calls(window=Window(turns=[turn]))
        calls.media["f1"] = Media(name="cat.gif", media_type="image/gif", data="R0lG")
        return calls

    post(with_gif(True), "/v1/messages", CALLS["/v1/messages"])
    with pytest.raises(ApiError, match=r"cat\.gif.*takes no image/gif"):
        post(with_gif(True), GEMINI, CALLS[GEMINI])
    post(of_a_tool := with_gif(False), GEMINI, CALLS[GEMINI])
    assert "cat.gif" in of_a_tool.warnings.pop()


def test_no_sdk_is_imported_and_a_later_import_is_reached():
    script = """
import sys
from app.server.providers import sdks
sdks.install()
assert not {"openai", "botocore", "httpx", "urllib3"} & sys.modules.keys()
import botocore.client, httpx
assert botocore.client.BaseClient._make_api_call.__wrapped__
assert httpx.Client.send.__module__.endswith("transport")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests/in_place", check=True)


def test_each_patch_runs_once_and_the_owners_import_hook_too(tmp_path, monkeypatch):
    import wrapt

    ran = []
    (tmp_path / "late_library.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    when_imported("late_library", lambda _: ran.append("first"))
    wrapt.register_post_import_hook(lambda _: ran.append("owner's"), "late_library")
    when_imported("late_library", lambda _: ran.append("second"))
    __import__("late_library")
    assert sorted(ran) == ["first", "owner's", "second"]


@pytest.mark.all_pairs
@pytest.mark.parametrize("provider", ["gemini"])
def test_googles_sdk_leaves_aiohttp_only_for_model_calls(provider, model):
    script = """
import asyncio
from google import genai
from app.server.providers import sdks
from tickets import model_calls

async def main():
    sdks.install()
    with (calls := model_calls()).begin("agent", is_helper=False):
        client = genai.Client()
        await client.aio.models.generate_content(model="any", contents="hi")
    assert calls.usage.output_tokens
    await client.aio.models.generate_content(model="any", contents="hi")

asyncio.run(main())
"""
    project = render("adk", provider="bedrock")  # LiteLLM brings aiohttp
    variables = project_environment(PYTHONPATH=ROOT / "tests/providers", **model.environment)
    subprocess.run([project.python, "-c", script], cwd=project.path, env=variables, check=True)
    # httpx says so of itself, and aiohttp does not.
    assert ["connection" in each.headers for each in model.requests] == [True, False]
