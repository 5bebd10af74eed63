"""What the protocols read and store, and how they end when the store fails. In this process."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from fastapi import FastAPI

from app.server.core.errors import StoreUnavailableError
from app.server.protocols.a2a.routes import A2aFeature
from app.server.protocols.ag_ui.routes import AgUiFeature
from app.server.protocols.chat_completions.routes import ChatCompletionsFeature
from app.server.protocols.responses.routes import ResponsesFeature
from app.server.stores.contract import Key
from app.server.turns import feed
from app.server.turns.rewinding import Rewinding
from app.server.web import auth, boundary
from tests.protocols.clients import Run
from tests.turns.in_process import make_server, settle

KEY = Key(auth.LOCAL_USER, "t")


@asynccontextmanager
async def serving(**settings):
    app, server = FastAPI(), make_server(**settings)
    app.state.server, server.authenticate = server, auth.built_in(server.settings)
    server.add(Rewinding(server.settings), app)
    for make in (AgUiFeature, ResponsesFeature, ChatCompletionsFeature, A2aFeature):
        server.add(make(server), app)
    boundary.install(app)
    transport = httpx2.ASGITransport(app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
        yield server, http


def events_in(reply):
    return [json.loads(line[6:]) for line in reply.text.split("\n") if line.startswith("data: {")]


def run_body(*prompts):
    messages = [{"id": prompt, "role": "user", "content": prompt} for prompt in prompts]
    return {"threadId": "t", "runId": "r", "messages": messages}


async def run(http, *prompts):
    return Run(events_in(await http.post("/ag-ui", json=run_body(*prompts))))


@pytest.mark.parametrize(
    "client", ["whole transcript", "newest message", "chain", "conversation", "items"]
)
async def test_a_turn_reads_one_record_at_most(client, monkeypatch):
    async with serving() as (server, http):
        names, read, prompts, previous = [], server.store.read, [], None
        items = []

        async def counting(key, wanted):
            names.extend(wanted)
            return await read(key, wanted)

        monkeypatch.setattr(server.store, "read", counting)
        for number in range(30):
            names.clear()
            prompts.append(f"prompt {number}")
            if client in ("chain", "conversation"):
                link = {"previous_response_id": previous} if client == "chain" else {client: "t"}
                reply = await http.post("/responses", json={"input": prompts[-1], **link})
                previous = reply.json()["id"]
            elif client == "items":
                items.append({"role": "user", "content": prompts[-1]})
                items += (await http.post("/responses", json={"input": items})).json()["output"]
            else:
                sent = prompts if client == "whole transcript" else prompts[-1:]
                assert (await run(http, *sent)).error is None
        assert set(names) - {"turn/29"} == {"snapshot/29"}


async def test_a_chain_stores_bytes_in_proportion_to_its_length():
    async with serving() as (server, http):  # its agent has no window: the worst case
        sizes, previous = [], None
        for _ in range(120):
            body = {"input": "x" * 1000, "previous_response_id": previous}
            previous = (await http.post("/responses", json=body)).json()["id"]
            sizes.append(server.cache.size)
        assert sizes[119] - sizes[79] == pytest.approx(sizes[79] - sizes[39], rel=0.05)


async def test_an_evicted_parent_is_not_found():
    async with serving(cache_max_sessions=1) as (_, http):
        first = await http.post("/responses", json={"input": "one"})
        await http.post("/responses", json={"input": "two"})
        body = {"input": "three", "previous_response_id": first.json()["id"]}
        reply = await http.post("/responses", json=body)
        assert reply.json()["error"]["code"] == "previous_response_not_found"


@pytest.mark.parametrize("step", ["acquire", "read", "commit"])
@pytest.mark.parametrize(
    ("fault", "code"), [(StoreUnavailableError, "store_unavailable"), (KeyError, "internal_error")]
)
async def test_a_store_that_fails(monkeypatch, step, fault, code):
    async def broken(*arguments, **options):
        raise fault

    async with serving() as (server, http):
        await run(http, "one")
        monkeypatch.setattr(server.store, step, broken)
        assert (await run(http, "one", "two")).error == code
        body = {"input": "two", "conversation": "t", "stream": True}
        reply = await http.post("/responses", json=body)
        last = events_in(reply)[-1]["response"] if step == "commit" else reply.json()
        assert last["error"]["code"] == code
        monkeypatch.undo()
        assert (await run(http, "one", "two")).error is None
        assert (await server.sessions.read(KEY)).head.turn == 2


@pytest.mark.parametrize("setting", ["fail", "recover"])
async def test_a_damaged_snapshot(setting):
    async with serving(on_unreadable_state=setting) as (server, http):
        await run(http, "one")
        server.cache.get(KEY).parts["snapshot/1"] = b"damaged"
        body = {"input": "two", "conversation": "t", "store": False}
        reply = (await http.post("/responses", json=body)).json()
        second = await run(http, "one", "two")
        if setting == "fail":
            assert second.error == reply["error"]["code"] == "session_corrupt"
        else:
            assert (second.error, second.warnings) == (None, ["state_recovered"])
            assert "transcript" in reply["warnings"][0]


async def test_waiting_too_long_busy_and_cancelled(monkeypatch):
    monkeypatch.setattr(feed, "KEEPALIVE_SECONDS", 0)  # as if each wait were a long one
    async with serving(max_queued_turns=1) as (server, http):
        server.agent.adapter.endings["slow"] = asyncio.Future()
        running = asyncio.create_task(run(http, "slow"))
        await settle()
        body = {"input": "queued", "conversation": "t", "stream": True}
        queued = asyncio.create_task(http.post("/responses", json=body))
        await settle()
        for path, refused in (("/ag-ui", run_body("more")), ("/responses", body)):
            reply = await http.post(path, json=refused)
            assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
        await server.turns.delete(KEY)
        assert (await running).last["outcome"] == {"type": "cancelled"}
        [event] = events_in(await queued)
        assert (event["type"], event["error"]["code"]) == ("error", "cancelled")


async def test_with_no_identity_a_retry_cannot_take_over_a_chain():
    async with serving(auth="none") as (_, http):
        await http.post("/responses", json={"input": "hi"})
        retry = {"x-stainless-retry-count": "1"}
        reply = await http.post("/responses", json={"input": "hi"}, headers=retry)
        assert reply.json()["error"]["code"] == "unsafe_retry"
