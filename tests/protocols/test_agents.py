"""Several agents in one server, on every protocol. In this process."""

import asyncio
import json

import pytest

from app.server import Caller, run_turn
from app.server.core.errors import ApiError, StartupError
from app.server.turns.roster import check_names
from app.server.web import auth
from app.server.web.routes import invocations
from app.server.web.routes.schemas import Invocation
from tests.harness import error_code
from tests.protocols.clerks import (
    Site,
    below,
    by_a2a,
    by_ag_ui,
    by_ag_ui_at_invocations,
    by_chat,
    by_invocations,
    by_responses,
    code,
    message,
    run_body,
)
from tests.protocols.replaying import references, user, words
from tests.protocols.test_storage import events_in
from tests.turns.in_process import settle

BOTH = ("support", "billing")
WRONG = 409, "wrong_agent"
CARD = "/.well-known/agent-card.json"


@pytest.fixture
async def site():
    async with Site().serving(*BOTH) as site:
        yield site


every_way = pytest.mark.parametrize(
    "say", [by_invocations, by_responses, by_chat, by_ag_ui, by_ag_ui_at_invocations, by_a2a]
)


@every_way
@pytest.mark.parametrize(("own", "other"), [BOTH, BOTH[::-1]])
async def test_a_session_stays_with_the_agent_that_began_it(site, say, own, other):
    assert await say(site, own, "one") is None
    assert await say(site, None, "two") is None
    before = await site.head()
    assert await say(site, other, "lost") == "wrong_agent"
    assert await say(site, "nobody", "lost") in ("invalid_request", "not_found")
    assert await site.head() == before
    async with site.serving(*BOTH[::-1]):
        assert await say(site, None, "three") is None
        assert site.heard == [[own, "one"], [own, "two"], [own, "three"]]
        assert (await site.get("/sessions/s"))["agent"] == own
        assert [each["agent"] for each in (await site.get("/sessions"))["sessions"]] == [own]


@every_way
async def test_also_after_a_first_turn_that_failed(site, say):
    assert await say(site, "billing", "fail") == "turn_failed"
    assert await say(site, "support", "lost") == "wrong_agent"
    assert await say(site, None, "one") is None
    assert site.heard == [["billing", "one"]]


@every_way
async def test_a_request_for_another_agent_leaves_a_pause_alone(site, say):
    await site.post("pay", "billing")
    for text in ("approve", "something else"):
        assert await say(site, "support", text) == "wrong_agent"
    [asked] = (await site.get("/sessions/s"))["approvals"]
    answers = [{"id": asked["id"], "approved": True}]
    assert error_code(await site.post(agent="support", approvals=answers)) == WRONG
    assert (await site.post(approvals=answers)).is_success
    assert site.heard == [["billing", "pay"], ["billing", "answer"]]


@every_way
async def test_a_session_whose_agent_is_gone_is_kept(site, say):
    await say(site, "billing", "one")
    before = await site.head()
    async with site.serving("support"):
        assert await say(site, None, "lost") == "wrong_agent"
        assert "'billing', which this server does not have" in (await site.post("lost")).text
        assert (await site.get("/sessions/s"))["messages"][0]["content"] == "one"
    assert await site.head() == before
    async with site.serving(*BOTH):
        await say(site, None, "two")
        assert site.heard == [["billing", "one"], ["billing", "two"]]


async def test_a_running_first_turn_has_its_agent(site):
    first = asyncio.create_task(site.post("wait", "support"))
    assert (await site.post("wait", "billing", "b", background=True)).status_code == 202
    while site.runs < 2:
        await settle()
    listed = (await site.get("/sessions"))["sessions"]
    assert {each["session_id"]: each["agent"] for each in listed} == {
        "s": "support",
        "b": "billing",
    }
    assert error_code(await site.post("lost", "nobody")) == (400, "invalid_request")  # at once
    queued = [asyncio.create_task(site.post("x", *each)) for each in (["billing"], [None, "b"])]
    await settle()
    site.gate.set()
    assert [code(await each) for each in (first, *queued)] == [None, "wrong_agent", None]
    assert site.heard == [["billing", "wait"], ["billing", "x"]]


async def test_so_has_one_that_the_store_was_not_told_of(site):
    chat = asyncio.create_task(completion(site, "billing", [], "wait"))
    while not site.runs:
        await settle()
    assert [each["agent"] for each in (await site.get("/sessions"))["sessions"]] == ["billing"]
    site.gate.set()
    await chat


async def test_run_turn_takes_what_invocations_does(site):
    app = site.app
    async with site.server.serving():
        begun = await run_turn(app, "wait", agent="billing", session_id="s", background=True)
        assert begun == {"session_id": "s", "turn": 1, "status": "running"}
        site.gate.set()
        await run_turn(app, input={"n": 1}, session_id="s", save=False)
        assert site.heard == [["billing", "wait"], ["billing", {"n": 1}]]
        for bad in ({"prompt": "hi", "agent": "nobody"}, {"input": {"n": object()}}):
            with pytest.raises(ApiError, match=r"^(agent|input)"):
                await run_turn(app, **bad)
    # With the server stopped, it must wait.
    assert (await run_turn(app, "two", session_id="s", background=True))["turn"] == 2


async def test_a_session_from_before_names_is_the_first_agents_and_then_stays_so():
    async with (site := Site()).serving("agent"):
        await site.post("one")
    async with site.serving(*BOTH):
        assert error_code(await site.post("lost", "billing")) == WRONG
        await site.post("two")
    async with site.serving(*BOTH[::-1]):
        await site.post("three")
    assert [agent for agent, _ in site.heard] == ["agent", "support", "support"]


async def test_only_another_agents_head_is_beyond_format_2(site):
    for agent in BOTH:
        await site.post("one", agent, agent)
    assert [json.loads((await site.head(a)).splitlines()[0])["format"] for a in BOTH] == [2, 3]


async def test_failed_chats_with_no_id_leave_no_sessions(site):
    for path, said in (("chat/completions", "messages"), ("responses", "input")):
        reply = await site.http.post(f"/v1/{path}", json={"model": "billing", said: [user("fail")]})
        assert code(reply) == "turn_failed"
    assert (await site.get("/sessions"))["sessions"] == []


async def completion(site, model, history, text):
    history = [*history, user(text)]
    reply = await site.http.post("/v1/chat/completions", json={"model": model, "messages": history})
    return [*history, reply.json()["choices"][0]["message"]]


def response(kept):
    async def say(site, model, history, text):
        history = [*history, user(text)]
        reply = await site.http.post("/v1/responses", json={"model": model, "input": history})
        return kept([*history, *reply.json()["output"]])

    return say


@pytest.mark.parametrize("say", [completion, *map(response, (list, references, words))])
async def test_a_replayed_chat_gets_only_its_own_agents_state(site, say):
    first = await say(site, "support", [], "one")
    await say(site, "billing", first, "moved")
    assert site.heard == [["billing", "moved"]]
    twin = await say(site, "billing", [], "one")
    async with site.serving(*BOTH[::-1]):
        for agent, history in zip(BOTH, (first, twin), strict=True):
            await say(site, agent, history, "two")
            assert site.heard == [[agent, "one"], [agent, "two"]]


async def test_with_no_model_ids_choose_the_agent_and_words_do_not(site):
    await completion(site, None, await completion(site, "billing", [], "one"), "two")
    assert site.heard == [["support", "two"]]
    await response(list)(site, None, await response(list)(site, "billing", [], "one"), "two")
    assert site.heard == [["billing", "one"], ["billing", "two"]]


async def test_a_previous_response_is_its_agents(site):
    first = await site.http.post("/responses", json={"model": "billing", "input": "one"})
    body = {"input": "two", "previous_response_id": first.json()["id"]}
    assert error_code(await site.http.post("/responses", json=body | {"model": "support"})) == WRONG
    await site.http.post("/responses", json=body | {"model": "agent"})
    assert site.heard == [["billing", "one"], ["billing", "two"]]


async def test_the_lists_of_agents(site):
    assert await site.get("/agents") == {"agents": [{"name": name} for name in BOTH]}
    assert [each["id"] for each in (await site.get("/v1/models"))["data"]] == [*BOTH, "agent-tasks"]
    paths = (await site.get("/openapi.json"))["paths"]
    for path in ("/ag-ui/{name}", "/ag-ui/{name}/connect", "/a2a/{name}"):
        assert [each["name"] for each in paths[path]["post"]["parameters"]] == ["name"]


@pytest.mark.parametrize("say", [by_chat, by_responses])
async def test_with_one_agent_any_model_is_that_one(say):
    async with (site := Site()).serving("support"):
        assert [await say(site, model, model) for model in ("agent", "gpt-4o")] == [None, None]
        assert site.heard == [["support", "agent"], ["support", "gpt-4o"]]


async def test_a_thread_loads_at_its_own_agents_address(site):
    await site.post("one", "billing")
    for agent, last in ((None, None), ("billing", None), ("support", "wrong_agent")):
        reply = await site.http.post(f"{below('/ag-ui', agent)}/connect", json=run_body("x"))
        assert (events_in(reply)[-1].get("code"), '"one"' in reply.text) == (last, not last)
    assert site.runs == 1


async def test_an_agent_that_takes_no_context_costs_another_none(site):
    context = {"context": [{"description": "Page", "value": "Cart"}]}
    for agent in BOTH[::-1]:
        await site.http.post(
            f"/ag-ui/{agent}", json=run_body("one") | context | {"threadId": agent}
        )
        assert (site.heard, bool(site.instructions)) == ([[agent, "one"]], agent == "support")


async def test_one_message_to_two_agents_makes_a_task_of_each(site):
    tasks = {}
    for agent in (*BOTH, *BOTH):
        reply = await site.a2a(agent, "SendMessage", message=message("one"))
        tasks[agent] = reply.json()["result"]["task"]["id"]
    assert site.runs == len({*tasks.values()}) == 2
    for agent, own in ((None, {*tasks.values()}), *((name, {tasks[name]}) for name in BOTH)):
        listed = (await site.a2a(agent, "ListTasks")).json()["result"]["tasks"]
        assert {task["id"] for task in listed} == own
        for task in tasks.values():
            assert ("result" in (await site.a2a(agent, "GetTask", id=task)).json()) == (task in own)


async def test_a_client_may_end_an_agents_address_with_a_slash(site):
    await site.a2a("billing/", "SendMessage", message=message("one"))
    assert site.heard == [["billing", "one"]]


async def test_each_agent_has_a_card(monkeypatch):
    monkeypatch.setenv("AGENT_A2A_DESCRIPTION", "Helps.")
    monkeypatch.setenv("AGENT_A2A_CARD", '{"version": "2.0"}')
    monkeypatch.setenv("AGENT_A2A_CARDS", '{"billing": {"description": "Bills."}}')
    async with (site := Site()).serving(*BOTH, "sales"):
        for agent, about in {None: "Helps.", "support": "Helps.", "billing": "Bills."}.items():
            card = await site.get((f"/a2a/{agent}" if agent else "") + CARD)
            assert [card["name"], card["description"]] == [agent or "Shop", about]
            assert card["version"] == "2.0"
            assert card["url"] == below("http://localhost/a2a", agent)
        assert "Helps." not in (await site.http.get(f"/a2a/sales{CARD}")).text
        assert error_code(await site.http.get(f"/a2a/nobody{CARD}")) == (404, "not_found")
    with pytest.raises(StartupError, match="no agent is named 'billing'"):
        async with site.serving("support"):
            pass


@pytest.mark.parametrize(
    "names", [[], [""], ["a/b"], [".."], ["é"], [1], ["a", "connect"], ["a\n"]]
)
def test_a_name_must_fit_in_a_path(names):
    with pytest.raises(StartupError):
        check_names(names)


async def test_input_reaches_the_agent_and_is_shown_as_json(site):
    for given in ({"city": "Tromsø"}, {}):
        assert (await site.post(input=given)).is_success
    assert site.heard == [["support", {"city": "Tromsø"}], ["support", "{}"]]
    assert (await site.get("/sessions/s"))["messages"][0]["content"] == '{"city": "Tromsø"}'
    answers = [{"id": "a", "approved": True}]
    for bad in (
        {"input": "text"},
        {"input": {}, "prompt": "hi"},
        {"input": {}, "approvals": answers},
    ):
        assert error_code(await site.post(**bad)) == (400, "invalid_request")


async def test_a_prompt_that_does_not_fit_costs_nothing(site):
    assert error_code(await site.post("unfit", "billing")) == (400, "invalid_request")
    assert await site.head() is None
    await site.post("pay")
    assert await by_chat(site, None, "unfit") == "invalid_request"
    assert (site.runs, len((await site.get("/sessions/s"))["approvals"])) == (1, 1)


async def test_a_turn_that_is_not_saved_stores_nothing(site):
    async def unsaved(**fields):
        ask = await invocations.turn_request(Invocation(**fields), "s", None, (), save=False)
        return await site.server.turns.start(Caller(auth.LOCAL_USER), "s", "-", ask).result()

    assert (await unsaved(prompt="one", agent="billing")).text == "OK."
    assert await site.head() is None
    tools = [{"type": "function", "name": "pay"}]
    await site.http.post("/responses", json={"input": "pay", "conversation": "s", "tools": tools})
    before = await site.head()
    for fields in ({"prompt": "two"}, {"approvals": [{"id": "a", "approved": True}]}):
        with pytest.raises(ApiError, match=r"is paused|must be saved"):
            await unsaved(**fields)
    assert await site.head() == before
