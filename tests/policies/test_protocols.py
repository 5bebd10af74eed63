"""On each protocol the requester sees the role, cannot approve, and goes on once staff have."""

import pytest

from tests.harness import error_code
from tests.protocols.clerks import message
from tests.protocols.clients import Run
from tests.protocols.replaying import user
from tests.protocols.test_storage import events_in, run_body

FORBIDDEN, PENDING = (403, "forbidden"), (409, "approval_pending")
WHOLE = ["refund 500", "refunded", "news?"]


async def approve(shop, till):
    [entry] = await till.inbox()
    assert not shop.paid and (await till.decide(entry["id"])).status_code == 202
    assert shop.paid == [(500, "mia")]


async def test_text(shop, till):
    async def say(prompt):
        return await till.send("POST", "/invocations", {"prompt": prompt}, **{"X-Session-Id": "s"})

    said = (await say("refund 500")).json()["result"]
    assert "role manager" in said and said.endswith("Reply `deny` to withdraw it.")
    assert [error_code(await say(text)) for text in ("yes", "news?")] == [FORBIDDEN, PENDING]
    await approve(shop, till)
    assert (await say("news?")).is_success and shop.heard == WHOLE


async def test_chat_completions(shop, till):
    async def say(*messages):
        return await till.send("POST", "/v1/chat/completions", {"messages": messages})

    chat = [user("refund 500")]
    chat.append((await say(*chat)).json()["choices"][0]["message"])
    assert "role manager" in chat[1]["content"]
    assert error_code(await say(*chat, user("approve"))) == FORBIDDEN
    assert error_code(await say(*chat, user("news?"))) == PENDING
    await approve(shop, till)
    assert (await say(*chat, user("approve"))).is_error
    assert (await say(*chat, user("news?"))).is_success and shop.heard == WHOLE


@pytest.mark.parametrize("client", ["chain", "conversation", "replay"])
async def test_responses(shop, till, client):
    first, named = [user("refund 500")], {"conversation": "s"} if client == "conversation" else {}
    paused = (await till.send("POST", "/v1/responses", {"input": first, **named})).json()
    asked = paused["output"][-1]

    async def say(item):
        body = {"input": [item], **(named or {"previous_response_id": paused["id"]})}
        body = {"input": [*first, *paused["output"], item]} if client == "replay" else body
        return await till.send("POST", "/v1/responses", body)

    yes = {"type": "mcp_approval_response", "approval_request_id": asked["id"], "approve": True}
    assert asked["approver_role"] == "manager" and error_code(await say(yes)) == FORBIDDEN
    assert error_code(await say(user("news?"))) == PENDING
    await approve(shop, till)
    assert (await say(yes)).is_error
    later = (await say(user("news?"))).json()
    assert shop.heard == WHOLE and shop.paid == [(500, "mia")]
    for response in (later, paused):
        assert (await till.send("DELETE", f"/v1/responses/{response['id']}")).is_success
    left = (await till.send("GET", "/sessions")).json()["sessions"]
    assert (await till.read())["messages"] == [] if named else left == []


async def test_ag_ui(shop, till):
    async def run(*prompts, **more):
        return Run(events_in(await till.send("POST", "/ag-ui", run_body(*prompts) | more)))

    paused = await run("refund 500")
    assert paused.last["outcome"]["interrupts"][0]["metadata"] == {"role": "manager"}
    assert (await run("refund 500", resume=paused.answers())).error == "forbidden"
    assert (await run("refund 500", "news?")).error == "approval_pending"
    await approve(shop, till)
    assert (await run("refund 500", "news?")).text == "OK." and shop.heard == WHOLE


async def test_a2a(shop, till):
    async def call(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await till.send("POST", "/a2a", body, **{"A2A-Version": "1.0"})

    paused = await call("SendMessage", message=message("refund 500", contextId="s"))
    task = paused.json()["result"]["task"]["id"]
    assert "role manager" in paused.text
    for place in ({"taskId": task}, {"contextId": "s"}):
        assert "someone else" in (await call("SendMessage", message=message("yes", **place))).text
        assert "withdraws" in (await call("SendMessage", message=message("news?", **place))).text
    await approve(shop, till)
    done = await call("GetTask", id=task)
    assert "TASK_STATE_COMPLETED" in done.text and "Settled." in done.text
