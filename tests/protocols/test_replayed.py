"""Responses that replay their history, input items and erasure. In this process."""

import json

import openai
import pytest
from openai.types.responses import ResponseItemList

from app.server.protocols.responses.listing import GONE
from app.server.sessions.views import now
from tests.protocols.replaying import PICK, approval, connected, references, result, user, words
from tests.protocols.test_storage import events_in
from tests.turns.in_process import settle


@pytest.fixture
async def client():
    async with connected(checkpoint_turns=3) as client:
        yield client


@pytest.mark.parametrize("form", [list, references, words])
async def test_a_replay_goes_on_in_its_session(client, form):
    await client.chat("a own", "b", "c", "d own", "e", form=form)
    assert client.agent.heard == ["a own", "b", "c", "d own", "e"]
    assert "warnings" not in client.response


@pytest.mark.parametrize("form", [list, references])
async def test_a_history_may_lose_its_start_but_any_other_change_is_imported(client, form):
    history = form(await client.chat("a", "milk and eggs", "c"))
    await client.say(history[2:], "d")
    assert client.agent.heard == ["a", "milk and eggs", "c", "d"]
    await client.say([*history[:2], user("milk"), *history[3:]], "d")
    assert client.agent.heard == ["a", "Reply 1.", "milk", "Reply 2.", "c", "Reply 3.", "d"]
    assert "from the text" in client.response["warnings"][0]
    await client.say([*history[:2], *history[4:]], "d")
    assert client.agent.heard == ["a", "Reply 1.", "c", "Reply 3.", "d"]


async def test_an_edited_reply_is_what_the_agent_sees(client):
    first, reply = await client.chat("a")
    history = await client.say([first, reply | {"content": "Edited."}], "b")
    await client.say(history, "c")
    assert (client.agent.heard, client.agent.seeded) == (["a", "Edited.", "b", "c"], False)


async def test_a_replay_from_before_the_checkpoints_or_of_a_deleted_response(client):
    history = references(await client.chat(*"abcde"))
    await client.delete(client.response)
    await client.say(history[:2], "x")
    assert client.agent.heard == ["a", "Reply 1.", "x"]
    await client.say(history, "y")
    assert client.agent.heard[-4:] == ["Reply 4.", "e", GONE, "y"]
    assert client.response["warnings"]


async def test_an_id_must_be_whole(client):
    first, reply = await client.chat("secret")
    *start, random, number = reply["id"].split("_")
    await client.say([first, {"id": "_".join([*start, random[::-1], number])}], "b")
    assert client.agent.heard == ["secret", GONE, "b"]


async def test_the_same_words_do_not_lead_to_someone_elses_session():
    async with connected(auth="none") as client:
        await client.chat("a", "b", form=words)
        assert client.agent.seeded
        await client.chat("a", "b")
        assert not client.agent.seeded
    async with connected() as client:
        history = await client.chat("a", form=words, user="one")
        for other in ({"user": "two"}, {"user": "one", "context": {"tenant": 2}}):
            await client.say(history, "b", **other)
            assert client.agent.seeded


async def test_function_call_items_are_taken_back_and_outlast_the_setting(monkeypatch):
    monkeypatch.setenv("AGENT_RESPONSES_OWN_CALLS", "function_call")
    monkeypatch.setenv("AGENT_RESPONSES_DONE", "false")
    async with connected() as client:
        history = await client.chat("own")
        first = client.response
        kinds = [item["type"] for item in first["output"]]
        assert kinds == ["function_call", "function_call_output", "message"]
        await client.say(history[:-1], "b")
        assert client.agent.heard == ["own", "b"]
        client.http._transport.app.state.responses.responses_own_calls = "mcp_call"
        assert (await client.chat("own"))[1]["type"] == "mcp_call"
        assert (await client.http.get(f"/responses/{first['id']}")).json() == first
        assert "[DONE]" not in (await client.http.get(f"/responses/{first['id']}?stream=true")).text
    async with connected(auth="none") as client:
        history = await client.chat("spend")
        stem = client.response["id"].split("_")[1]
        assert stem not in json.dumps([history, await client.chat("own")])


async def test_approvals_in_a_replay_are_answered_once(client):
    prompt, one, two = await client.chat("spend spend")
    answered = [prompt, *references([one]), approval(one), *references([two]), approval(two, False)]
    *_, ran, denied, _ = await client.say(answered)
    assert (ran["approval_request_id"], ran["status"]) == (one["id"], "completed")
    assert (denied["approval_request_id"], denied["status"]) == (two["id"], "failed")
    assert (await client.post(answered))["error"]["code"] == "approval_used"
    assert client.agent.runs == 2


async def test_a_pause_that_a_replay_leaves_keeps_the_turns_before_it(client):
    history = await client.chat("a", "pick", tools=PICK)
    answered = [*history, result(history[-1], "red")]
    await client.say(answered, "never mind")
    first, second = client.agent.heard
    assert (first, second[:4], second[-10:]) == ("a", "pick", "never mind")
    assert '"result": "red"' in second
    await client.say(answered)
    assert client.agent.heard == ["a", "pick", "red"]
    await client.say([*history, result(history[-1], "blue")])  # its snapshot has gone
    assert (client.agent.heard[0], client.agent.seeded) == ("a", False)
    assert '"result": "blue"' in client.agent.heard[1]


async def test_a_replay_goes_on_after_an_answer_that_failed(client):
    history = await client.chat("a", "spend")
    history.append(approval(history[-1], False) | {"reason": "fail"})
    assert (await client.post(history))["error"]["code"] == "turn_failed"
    await client.say(history, "b")
    assert (client.agent.heard, client.agent.seeded) == (["a", "spend\n\nb"], False)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("earlier", [[], ["a"]])
async def test_a_refused_message_is_left_out_of_later_turns(client, earlier, stream):
    history = [*await client.chat(*earlier), user("forbidden")]
    refused = await client.http.post("/responses", json={"input": history, "stream": stream})
    assert "guardrail_tripped" in refused.text
    history = await client.say(history, "b")
    assert "left out" in client.response["warnings"][0]
    linked = user([{"type": "input_image", "image_url": "https://a.test/a.png"}])
    await client.say(history, linked, "c")
    assert client.agent.heard == [*earlier, "b", "c"]


async def test_the_items_of_a_stream_that_failed_cost_no_earlier_state(client):
    history = [*await client.chat("a"), user("fail")]
    events = events_in(
        await client.http.post("/responses", json={"input": history, "stream": True})
    )
    [begun] = (event["item"] for event in events if "item" in event)
    await client.say(history, begun, "b")
    assert (client.agent.heard[0], client.agent.seeded) == ("a", False)


async def test_a_retry_gets_the_response_of_its_own_user(client):
    mine, _ = [await client.post("a", user=name) for name in ("cy", "dee")]
    assert await client.post("a", {"x-stainless-retry-count": "1"}, user="cy") == mine


async def test_a_chat_in_use_keeps_the_pointer_that_finds_it(client):
    history = await client.chat("a", "b", form=words)
    before = now()
    history = words(await client.say(history, "c"))
    assert await client.server.store.expire(before, 10)
    await client.say(history, "d")
    assert not client.agent.seeded


async def test_words_lead_to_no_session_unless_that_is_on(monkeypatch):
    monkeypatch.setenv("AGENT_RESPONSES_MATCH_TEXT", "false")
    async with connected() as client:
        await client.chat("a", "b", form=words)
        assert client.agent.seeded


async def test_a_retry_of_a_replay_runs_nothing(client):
    history = await client.chat("pick", tools=PICK)
    answered = [*history, result(history[-1], "red")]
    first = await client.post(answered)
    assert await client.post(answered, {"x-stainless-retry-count": "1"}) == first
    assert client.agent.runs == 2


async def test_input_items_page_through_the_sdk_and_can_be_sent_back(client):
    history = await client.say([user("hi"), {"role": "assistant", "content": "Hello."}], "own")
    history = await client.say(history, "pick", tools=PICK)
    history = await client.say(history, result(history[-1], "red"), tools=PICK)
    history = await client.say(history, "spend")
    await client.say(history, approval(history[-1]))
    last = client.response
    sdk = openai.AsyncOpenAI(base_url="http://localhost/v1", api_key="-", http_client=client.http)
    pages = sdk.responses.input_items.list(last["id"], limit=4, order="asc")
    items = [item.to_dict() async for item in pages]
    assert [item.get("role", item["type"]) for item in items] == [
        *("user", "assistant", "user", "mcp_call", "assistant"),
        *("user", "function_call", "function_call_output", "assistant"),
        *("user", "mcp_approval_request", "mcp_approval_response"),
    ]
    assert (items[6]["call_id"], items[7]["output"]) == (items[7]["call_id"], "red")
    path = f"/responses/{last['id']}/input_items"
    whole = (await client.http.get(path)).json()
    ResponseItemList.model_validate(whole)
    assert (whole["data"], whole["has_more"]) == (items[::-1], False)
    for name, value in {"limit": 0, "order": "up", "after": "msg_1"}.items():
        assert (await client.http.get(path, params={name: value})).json()["error"]["param"] == name
    await client.say([*items, *last["output"]], "end")
    assert client.agent.heard == ["hi", "Hello.", "own", "pick", "red", "spend", "True", "end"]


async def test_input_items_have_other_protocols_turns_and_no_deleted_one(client):
    run = {"threadId": "t", "runId": "r", "messages": [{"id": "1", **user("by AG-UI")}]}
    await client.http.post("/ag-ui", json=run)
    deleted, last = [await client.post(text, conversation="t") for text in ("deleted", "last")]
    await client.delete(deleted)
    listed = (await client.http.get(f"/responses/{last['id']}/input_items")).json()["data"]
    assert [item["content"][0]["text"] for item in listed] == ["last", "Reply 1.", "by AG-UI"]
    assert (await client.http.get(f"/responses/{deleted['id']}/input_items")).status_code == 404


async def test_deleting_erases_text_once_nothing_needs_it_and_no_key_brings_it_back(client):
    root = await client.post("root")
    asked = {"headers": {"Idempotency-Key": "k"}, "previous_response_id": root["id"]}
    parent = await client.post("SECRET", instructions="SECRET", **asked)
    child = await client.post("child", previous_response_id=parent["id"])
    session = client.session
    for response, is_needed in ((parent, True), (child, False)):
        await client.delete(response)
        again = await client.post("SECRET", instructions="SECRET", **asked)
        assert (again["error"]["code"], client.agent.runs) == ("not_found", 3)
        client.session = session
        assert (b"SECRET" in client.stored()) == is_needed
    await client.post("next", previous_response_id=root["id"])
    assert client.agent.heard == ["root", "next"]


async def test_deleting_a_failed_background_response_erases_it(client):
    await client.post("a", conversation="t")
    failed = await client.post(
        "SECRET fail", conversation="t", background=True, instructions="SECRET"
    )
    await settle()
    assert b"SECRET" in client.stored()
    await client.delete(failed)
    assert b"SECRET" not in client.stored()


async def test_deleting_a_conversations_last_response_takes_it_out(client):
    await client.post("a", conversation="t")
    await client.delete(await client.post("b", conversation="t"))
    await client.post("c", conversation="t")
    assert client.agent.heard == ["a", "c"]


async def test_dead_branches_give_their_room_back():
    async with connected(max_session_bytes=50_000) as client:
        root, sizes = await client.post("root"), []
        for number in range(60):
            branch = await client.post(f"{number} {'x' * 5000}", previous_response_id=root["id"])
            await client.delete(branch)
            sizes.append(len(client.stored()))
        assert max(sizes) < sizes[0] + 50 < 5000
