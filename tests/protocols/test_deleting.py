"""What is left of a deleted response. In this process."""

import asyncio

import pytest

from tests.protocols.replaying import connected
from tests.protocols.test_storage import KEY, serving
from tests.turns.in_process import settle


@pytest.fixture
async def client():
    async with connected() as client:
        yield client


async def title(client):
    return (await client.server.sessions.read(KEY)).head.title


@pytest.mark.parametrize("earlier", [[], ["a"]])
async def test_a_conversation_loses_its_last_response_though_a_branch_needs_it(client, earlier):
    for prompt in earlier:
        await client.post(prompt, conversation="t")
    last = await client.post("SECRET", conversation="t")
    branch = await client.post("aside", previous_response_id=last["id"])
    await client.delete(last)
    assert "SECRET" not in await title(client)
    await client.post("c", conversation="t")
    assert client.agent.heard == [*earlier, "c"]
    await client.delete(branch)
    assert b"SECRET" not in client.stored()


async def test_a_conversation_does_not_fall_back_to_a_response_deleted_before(client):
    _, middle, last = [await client.post(text, conversation="t") for text in "abc"]
    await client.post("aside", previous_response_id=middle["id"])
    await client.delete(middle)
    await client.delete(last)
    await client.post("d", conversation="t")
    assert client.agent.heard == ["a", "d"]


@pytest.mark.parametrize("emptied", [False, True])
async def test_a_failed_background_response_does_not_stay_as_the_title(client, emptied):
    if emptied:
        await client.delete(await client.post("a", conversation="t"))
    failed = await client.post("SECRET fail", conversation="t", background=True)
    await settle()
    assert await title(client) == "SECRET fail"
    await client.delete(failed)
    assert b"SECRET" not in client.stored()


async def test_a_delete_does_not_wait_for_a_running_turn():
    async with serving() as (server, http):
        server.agent.adapter.endings["long"] = ending = asyncio.Future()
        first = (await http.post("/responses", json={"input": "a", "conversation": "t"})).json()
        body = {"input": "long", "conversation": "t", "background": True}
        await http.post("/responses", json=body)
        refused = await asyncio.wait_for(http.delete(f"/responses/{first['id']}"), 60)
        assert (refused.status_code, refused.json()["error"]["code"]) == (429, "busy")
        assert (await http.get(f"/responses/{first['id']}")).is_success
        ending.set_result(None)
        assert (await http.delete(f"/responses/{first['id']}")).is_success
        assert (await server.sessions.read(KEY)).head.tip == 2
