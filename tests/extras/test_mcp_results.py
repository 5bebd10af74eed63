"""What the model is told of an MCP tool's result."""

import base64
import json

import pytest

from tests.extras import mcp_in_process

pytestmark = pytest.mark.xdist_group("extras-mcp-calls")
connect, shop = mcp_in_process.connect, mcp_in_process.shop


def text(words):
    return {"type": "text", "text": words}


SMALL = base64.b64encode(b"\x89PNG tiny!").decode()
IMAGE = {"type": "image", "mimeType": "image/png", "data": SMALL}
CSV = {"uri": "file:///a/b.csv", "mimeType": "text/csv", "blob": "YSxi"}
LINK = {"type": "resource_link", "name": "b", "uri": "file:///b", "description": "The report"}
RESULTS = [
    ({"content": [text(" ")], "structuredContent": {"n": 3}}, '{"n": 3}'),
    ({"content": [text("Found 13")], "structuredContent": {"n": 3}}, 'Found 13\n{"n": 3}'),
    ({"structuredContent": [1, "é"]}, '[1, "é"]'),
    ({"content": None, "structuredContent": 0}, "0"),
    ({"content": [text('{"n":3,"m":4}')], "structuredContent": {"m": 4, "n": 3}}, '{"n":3,"m":4}'),
    ({"content": [text("3 kg")], "structuredContent": {"result": "3 kg"}}, "3 kg"),
    ({"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}}, "1\n2"),
    ({"content": [], "structuredContent": {"result": []}}, '{"result": []}'),
    ({"content": [], "isError": True, "structuredContent": {"a": 1}}, 'Error: {"a": 1}'),
    ({"content": []}, ""),
    ({"content": [text("a"), {"type": "video", "id": 1}]}, 'a\n{"type": "video", "id": 1}'),
    ({"content": [text("a") | {"annotations": {"priority": 9}}]}, "a"),
    ({"content": [LINK]}, "b: file:///b (The report)"),
    ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "words"}}]}, "words"),
]
FILES = [
    (IMAGE, "reply", "image/png", 10),
    (IMAGE | {"data": f"data:image/png;base64,{SMALL.rstrip('=')}"}, "reply", "image/png", 10),
    ({"type": "audio", "mimeType": "audio/wav", "data": "AAEC"}, "reply", "audio/wav", 3),
    ({"type": "resource", "resource": CSV}, "b.csv", "text/csv", 3),
]


@pytest.mark.parametrize(("result", "told"), RESULTS)
async def test_what_the_model_is_told_of_a_result(connect, shop, result, told):
    async with connect(shop={"url": shop.url}) as agent:
        assert await agent.call("shop_reply", answer={"result": result}) == told


@pytest.mark.parametrize(("block", "name", "kind", "size"), FILES)
async def test_a_file_in_a_result_is_kept_and_not_spelt_out(connect, shop, block, name, kind, size):
    async with connect(shop={"url": shop.url}) as agent:
        answer = {"result": {"content": [block], "structuredContent": {"content": [block]}}}
        told = await agent.result(turn := agent.start("shop_reply", {"answer": answer}))
    assert [(f.name, f.media_type, f.size) for f in turn.record.tool_files] == [(name, kind, size)]
    assert json.dumps(block.get("data", "YSxi")) not in told
