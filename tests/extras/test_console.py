"""What the console keeps, for whom and for how long."""

import asyncio
import json
import shlex
import subprocess
import sys
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from app.server.core.context import Caller
from app.server.core.events import Prompt
from app.server.extras.console import capture, expiry, feature, reading
from app.server.extras.console.formats import unpack
from app.server.sessions.views import now
from app.server.turns.values import TurnRequest
from tests.extras.recorded import KEYS, desk_on
from tests.extras.services import Collector, attributes, bearer, http_server
from tests.harness import ROOT, Call, Fail, Gate, Reply, Tokens, error_code, new_id, render
from tests.harness.stores import store_variables
from tests.stores.storage import CLASSES

on_every_store = pytest.mark.parametrize("kind", CLASSES)
EXTRAS = ("console", "telemetry")
ADMIN = ["sessions", "sessions/s", "sessions/s/turns/1", "sessions/s/files/file_1", "usage"]


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
async def start(kind, model):
    """Starts a replica on this test's store. Keywords are its variables."""
    store = store_variables(kind)
    async with AsyncExitStack() as stack:
        yield lambda **more: stack.enter_async_context(desk_on(kind, model, store | more))


@pytest.fixture
async def desk(start):
    return await start()


@pytest.fixture
def days_pass(monkeypatch):
    def by(days):
        for module in expiry, feature:
            monkeypatch.setattr(module, "now", lambda: now() + int(days * expiry.DAY))

    return by


def text_in(parts):
    traces = (unpack(data) for name, data in parts.items() if not name.startswith("feedback"))
    return b"".join(chunk for trace in traces for chunk in trace.chunks).decode()


async def sweep(desk):
    await expiry.Sweeper(desk.server.sessions, expiry.Lifetime(7)).sweep()


@on_every_store
async def test_failed_attempts_are_kept_beside_the_turn_that_was_saved(desk, model):
    failed = [model.script(Call("look", {"text": "x"}), Fail(400, f"No {n}")) for n in (1, 2)]
    for prompt in failed:
        await desk.ask(prompt, status=502)
    assert await desk.listed(status="failed") == ["s"]
    assert (await desk.turn(1))["prompt"] == failed[1]
    await desk.ask(prompt := new_id())
    saved = await desk.turn(1)
    assert (saved["error"], saved["steps"][0]["request"]) == (None, model.asked(prompt)[0].body)
    assert [bool(each["error"]) for each in saved["attempts"]] == [True, True, False]
    assert (await desk.admin("sessions/s", user="ana"))["failed_attempts"] == saved["attempts"][:2]
    _, tool, refused = (await desk.turn(1, attempt=saved["attempts"][0]["attempt"]))["steps"]
    assert tool["arguments"] == {"text": "x"}  # which the tool then changed
    assert "No 1" in refused["refusals"][0]["message"]


async def test_only_the_latest_failures_are_kept(desk, model, monkeypatch):
    monkeypatch.setattr(feature, "MOST_FAILURES", 2)
    for _ in range(4):
        await desk.ask(model.script(Fail()), status=502)
    assert list(await desk.stored()) == ["failed/3", "failed/4"]


async def test_turns_share_their_text_also_across_replicas(start, model):
    replicas, prompts = [await start(), await start()], [new_id() for _ in range(6)]
    for number, prompt in enumerate(prompts):
        await replicas[number // 2 % 2].ask(model.script("Yes.", prompt=prompt))
    stored = text_in(await replicas[0].stored())
    assert [stored.count(text) for text in (*prompts, "Be of help.")] == [1] * 7
    for number, prompt in enumerate(prompts, 1):
        [step] = (await replicas[0].turn(number))["steps"]
        assert step["request"] == model.asked(prompt)[0].body


async def test_a_cached_turn_makes_no_more_calls_to_the_store(desk, monkeypatch):
    await desk.ask("One")
    store, calls = desk.server.store, []
    for name in "acquire", "commit", "head", "read", "swap":
        method = getattr(store, name)
        monkeypatch.setattr(
            store, name, lambda *a, _n=name, _m=method, **k: calls.append(_n) or _m(*a, **k)
        )
    await desk.ask("Two")
    with_console, calls[:] = list(calls), []
    desk.server.features.clear()
    await desk.ask("Three")
    assert with_console == calls


async def test_what_left_the_window_is_counted(start):
    desk = await start(AGENT_HISTORY_TURNS=2, AGENT_WINDOW_STEP=1)
    for prompt in "abcd":
        await desk.ask(prompt)
    [step] = (await desk.turn(4))["steps"]
    sent = [it["content"] for it in step["request"]["messages"] if it["role"] == "user"]
    assert (sent, step["left_out"]) == (["c", "d"], {"turns": 2, "cuts": []})


async def test_steps_can_come_without_their_text(desk, model):
    await desk.ask(model.script(Call("look"), "Done."), "a/turns/1")
    steps = (await desk.turn(1, "a/turns/1", start=2, limit=1))["steps"]
    assert [bool(step.get("request") or step.get("result")) for step in steps] == [0, 0, 1]
    assert (await desk.admin("sessions/a%2Fturns%2F1", user="ana"))["turn"] == 1
    for path in "sessions/a%2Fturns%2F1/turns/2", "sessions/other/turns/1":
        response = await desk.send("olga", "GET", f"/admin/{path}", user="ana")
        assert error_code(response) == (404, "not_found")


async def test_a_key_in_the_context_is_masked_where_a_tool_repeats_it(desk, model):
    key = "token-in-the-context-1"
    await desk.ask(model.script(Call("look", {"text": key})), context={"crm_token": key})
    assert key not in text_in(await desk.stored())


async def test_no_key_is_recorded(start, model):
    desk = await start(CRM_API_KEY="key-in-the-environment")
    hosted = {"headers": {"X-Key": "Bearer key-of-a-hosted-tool"}, "authorization": "short"}
    schema = {"properties": {"headers": {"type": "string"}}}
    steps = Call("look", {"text": "key-in-the-environment"}), "I sent key-of-a-hosted-tool."
    options = {"servers": [hosted], "schema": schema}
    await desk.ask(model.script(*steps), context=options)
    await desk.ask(
        model.script(Fail(401, "Incorrect key: sk-ab***yz")), status=502, context=options
    )
    stored = text_in(await desk.stored())
    for key in "key-in-the", "key-of-a-hosted", "short", KEYS["ana"], "sk-ab":
        assert key not in stored
    assert (await desk.turn(1))["steps"][0]["request"]["schema"] == schema
    assert (await desk.turn(2))["steps"][0]["refusals"] == [{"status": 401, "message": None}]


async def test_cost_is_by_list_price_and_absent_for_an_unknown_model(desk, model):
    tokens = Tokens(input=1000, cached=400, output=100)
    await desk.ask(model.script(Reply("Hi", tokens=tokens)))
    await desk.ask("Hi", "t", "bo", agent="billing", context={"model": "our-own-model"})
    await desk.ask(model.script(Call("look"), Fail()), status=502)
    cost = (600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6
    assert (await desk.turn(1))["cost_usd"] == pytest.approx(cost)
    assert (await desk.turn(1, "t", "bo"))["steps"][0]["cost_usd"] is None

    usage = await desk.admin("usage")
    ana, bo = usage["users"]
    assert (ana["user"], ana["turns"], ana["failed_turns"], ana["model_calls"]) == ("ana", 2, 1, 3)
    assert ana["cost_usd"] == pytest.approx(cost + (10 * 2.5 + 5 * 10) / 1e6)
    assert (bo["cost_usd"], bo["unpriced_calls"], ana["unpriced_calls"]) == (None, 1, 0)
    assert usage["days"] == [usage["total"] | {"day": datetime.now(UTC).date().isoformat()}]
    assert [(it["agent"], it["input_tokens"]) for it in usage["agents"]] == [
        ("support", 1010),
        ("billing", 10),
    ]
    for only in {"user": "bo"}, {"agent": "billing"}:
        assert (await desk.admin("usage", **only))["users"] == [bo]


async def test_with_no_days_only_times_and_counts_are_kept(start, model):
    desk = await start(AGENT_STEP_DAYS=0)
    await desk.ask(model.script(Call("look", {"text": "x"}), "Done."))
    await desk.ask(model.script(Fail()), status=502)
    assert text_in(stored := await desk.stored()) == "" and len(stored) == 2
    first, tool, _ = (shown := await desk.turn(1))["steps"]
    assert (shown["no_text"], first["request"], tool["result"]) == ("off", None, None)
    assert first["seconds"] > 0 and first["usage"]["input_tokens"] == 10


async def test_a_turn_that_is_not_saved_is_only_counted(desk, model):
    await desk.ask("Hello")
    before = await desk.stored()
    for prompt in "Off the record", model.script(Fail()):
        request = TurnRequest(Prompt.of(prompt), save=False)
        turn = desk.server.turns.start(Caller("ana"), "s", "-", request)
        await asyncio.gather(turn.result(), return_exceptions=True)
    assert await desk.stored() == before
    assert (await desk.admin("usage"))["total"]["turns"] == 3


@on_every_store
async def test_expired_steps_leave_a_session_that_nobody_touches(desk, model, days_pass):
    await desk.ask("Early")
    await desk.ask(model.script(Fail()), status=502)
    days_pass(3)
    await desk.ask(later := new_id())
    await desk.rate(1, "up")
    listed = await desk.admin("sessions")
    days_pass(7.5)
    assert (await desk.turn(1))["steps"][0]["request"] is None
    await sweep(desk)
    assert sorted(await desk.stored()) == ["feedback/1", "steps/2"]
    assert (await desk.turn(1))["no_text"] == "expired"
    assert (await desk.turn(2))["steps"][0]["request"] == model.asked(later)[0].body
    days_pass(10.5)
    await sweep(desk)
    assert list(await desk.stored()) == ["feedback/1"]
    assert await desk.admin("sessions") == listed
    assert await desk.server.sessions.tagged([expiry.TAG], 1) == []


async def test_a_turn_removes_expired_steps_itself(desk, days_pass):
    await desk.ask("Early")
    days_pass(8)
    await desk.ask("Late")
    assert list(await desk.stored()) == ["steps/2"]


async def test_a_running_server_sweeps(start):
    await (await start()).ask("Early")
    desk = await start(AGENT_STEP_DAYS=0.000001)
    async with asyncio.timeout(60):
        while await desk.stored():
            await asyncio.sleep(0.05)


@pytest.mark.parametrize("broken", [(capture, "_dump"), (feature, "pack")], ids=["step", "turn"])
async def test_a_failure_to_record_fails_no_turn(desk, model, monkeypatch, broken, caplog):
    monkeypatch.setattr(*broken, None)
    await desk.ask(model.script(Call("look", {"text": "x"}), "Done."))
    await desk.ask(model.script(Fail()), status=502)
    assert "could not be recorded" in caplog.text


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
async def test_steps_fill_no_session(start, monkeypatch):
    desk = await start(AGENT_MAX_SESSION_BYTES=20_000, AGENT_CACHE_MAX_BYTES=40_000)
    for _ in range(3):
        await desk.ask("Hi", context={"user": "".join(new_id() for _ in range(4000))})
    monkeypatch.setattr(capture, "MOST_BYTES", 10)
    await desk.ask("Hi")
    shown = await desk.turn(4)
    assert (shown["no_text"], shown["usage"]["input_tokens"]) == ("too_large", 10)


async def test_a_step_that_cannot_be_made_readable_is_still_shown(desk, monkeypatch):
    await desk.ask("Hello")
    monkeypatch.setattr(reading, "_readable", None)
    [step] = (await desk.turn(1))["steps"]
    assert step["readable"] is None and "re: Hello" in step["reply"]["body"]


@on_every_store
async def test_sessions_are_found_by_user_agent_status_and_rating(desk, model):
    await desk.ask("One", "a")
    await desk.ask("Two", "a")
    await desk.ask("Three", "b", "bo", agent="billing")
    await desk.ask(model.script(Fail()), "c", status=502)
    await desk.rate(1, "down", "a", comment="<b>Wrong</b>")
    await desk.rate(2, "up", "a")
    for filters, expected in [
        ({}, "cba"),
        ({"user": "ana"}, "ca"),
        ({"agent": "billing"}, "b"),
        ({"status": "idle", "agent": "support"}, "a"),
        ({"rating": "down"}, "a"),
        ({"rating": "down", "user": "bo"}, ""),
    ]:
        assert await desk.listed(**filters) == list(expected)
    page = await desk.admin("sessions", limit=2)
    rest = await desk.admin("sessions", limit=2, cursor=page["next"])
    assert [(it["title"], it["ratings"]) for it in rest["sessions"]] == [("One", ["down", "up"])]
    assert rest["next"] is None
    given = (await desk.admin("sessions/a", user="ana"))["feedback"]
    assert [(it["turn"], it["comment"]) for it in given] == [(1, "<b>Wrong</b>"), (2, None)]
    own = await desk.send("ana", "GET", "/sessions/a", limit=1)
    assert own.json()["feedback"] == given[1:]
    await desk.rate(1, None, "a")
    assert (await desk.listed(rating="down"), await desk.listed(rating="up")) == ([], ["a"])


async def test_only_ones_own_saved_turn_can_be_rated(desk):
    await desk.ask("Hello")
    for response in await desk.rate(2, "up"), await desk.rate(1, "up", user="bo"):
        assert error_code(response) == (404, "not_found")
    for response in await desk.rate(1, "great"), await desk.rate(1, "up", comment="x" * 4001):
        assert error_code(response) == (400, "invalid_request")
    assert await desk.listed() == ["s"]


async def test_a_rating_during_a_turn_loses_neither(desk, model):
    await desk.ask("Hello")
    running = asyncio.create_task(desk.ask(model.script(gate := Gate(), "Done.")))
    await asyncio.to_thread(gate.wait)
    assert await desk.listed(status="running") == ["s"]
    rating = asyncio.create_task(desk.rate(1, "down"))
    await desk.listed()
    gate.open()
    await asyncio.gather(running, rating)
    assert sorted(await desk.stored()) == ["feedback/1", "steps/1", "steps/2"]


async def test_only_an_operator_reads_and_each_read_is_logged(desk, caplog):
    await desk.ask("Hello")
    for method, path in [("DELETE", "users/ana"), *(("GET", path) for path in ADMIN)]:
        for user in "ana", "bo":
            assert error_code(await desk.send(user, method, f"/admin/{path}"))[0] == 403
        assert error_code(await desk.http.request(method, f"/admin/{path}"))[0] == 401
    assert "operator=" not in caplog.text
    await desk.turn(1)
    assert "operator='olga' GET '/admin/sessions/s/turns/1' {'user': 'ana'}" in caplog.text
    caller = (await desk.send("bo", "GET", "/console/caller")).json()
    assert (caller["user"], caller["roles"], caller["has_every_role"]) == ("bo", ["manager"], False)


async def test_strangers_who_share_a_user_read_nothing(start):
    desk = await start(AGENT_AUTH="none", AGENT_API_KEYS="", AGENT_ROLES="")
    await desk.ask("Hello")
    for method, path in [("DELETE", "users/local"), *(("GET", path) for path in ADMIN)]:
        assert error_code(await desk.http.request(method, f"/admin/{path}"))[0] == 403


@on_every_store
async def test_erasing_a_user_leaves_nothing_of_them(desk, model):
    await desk.ask("Hello")
    await desk.ask("Hello", user="bo")
    await desk.admin("usage")
    running = asyncio.create_task(desk.ask(model.script(gate := Gate()), "t", status=409))
    await asyncio.to_thread(gate.wait)
    assert (await desk.send("olga", "DELETE", "/admin/users/ana")).status_code == 204
    await running
    gate.open()
    assert "ana" not in [it["user"] for it in (await desk.admin("usage"))["users"]]
    assert await desk.stored() == {} and await desk.stored(user="bo")
    keys = desk.server.store.keys(unwritten=False)
    assert "ana" not in {key.user async for key in keys}
    assert error_code(await desk.send("olga", "DELETE", "/admin/users/ana"))[0] == 404
    assert error_code(await desk.send("olga", "DELETE", "/admin/users/"))[0] == 400


def test_steps_are_inspected_exported_and_go_with_a_deleted_response(serve, model, tmp_path):
    project = render("autogen", "sqlite", protocols=("responses",), extras=EXTRAS)
    server = serve(project)
    http, variables = server.http, server.variables

    def respond(prompt, **fields):
        return http.post("/responses", json={"input": prompt, **fields}).json()

    def agent(*arguments, **changes):
        done = project.run("sessions", *arguments, **variables | changes)
        assert done.returncode == 0, done.stderr
        return done.stdout

    first = respond("First")
    respond("Off the record", previous_response_id=first["id"], store=False)
    second = respond("Second", previous_response_id=first["id"])
    respond(model.script(Fail()), previous_response_id=second["id"])
    [row] = http.get("/admin/sessions").json()["sessions"]
    path = f"/sessions/{row['session_id']}"
    assert http.put(f"{path}/turns/2/feedback", json={"rating": "down"}).is_success
    shown = http.get(f"/admin{path}/turns/2").json()
    assert json.loads(agent("inspect", row["session_id"], "--turn", 2)) == shown
    assert http.get("/admin/usage").json()["total"]["turns"] == 4

    agent("export", tmp_path / "all.jsonl")
    elsewhere = store_variables("sqlite")
    agent("import", tmp_path / "all.jsonl", **elsewhere)
    assert json.loads(agent("inspect", row["session_id"], "--turn", 2, **elsewhere)) == shown

    assert http.delete(f"/responses/{second['id']}").is_success
    left = http.get(f"/admin{path}").json()
    assert (left["feedback"], left["failed_attempts"]) == ([], [])
    assert http.get("/admin/sessions?rating=down").json()["sessions"] == []
    lines = [json.loads(line) for line in agent("export").splitlines()]
    [parts] = [line["parts"] for line in lines if "turn/1" in line["parts"]]
    assert [name for name in parts if name.startswith(("steps", "failed"))] == ["steps/1"]
    assert "First" in json.dumps(http.get(f"/admin{path}/turns/1").json()["steps"])
    agent("erase-user", "local")
    assert http.get("/admin/usage").json()["users"] == []


def test_the_guides_commands(serve):
    server = serve(render("autogen", "sqlite", protocols=("responses",), extras=EXTRAS))
    assert "/admin/usage" in server.http.get("/openapi.json").json()["paths"]
    for prompt in "Where is my order?", "The other one":
        server.ask(prompt, "s1")
    guide = (ROOT / "docs/guides/why-wrong.md").read_text().replace("localhost:8080", server.url)
    commands = [shlex.split(line) for line in guide.splitlines() if line.startswith("curl ")]
    outputs = (subprocess.check_output([*it, "-s", "--noproxy", "*"]) for it in commands)
    _, found, transcript, turn = map(json.loads, outputs)
    assert [row["session_id"] for row in found["sessions"]] == ["s1"]
    assert transcript["feedback"][0]["comment"] == "Wrong order"
    assert turn["steps"][0]["readable"]["reply"]["parts"][0]["content"] == "re: The other one"


def test_spans_have_text_if_asked_but_no_key(serve, model):
    with http_server(collector := Collector()) as url:
        project = render("autogen", "sqlite", protocols=("responses",), extras=EXTRAS)
        server = serve(project, OTEL_EXPORTER_OTLP_ENDPOINT=url, AGENT_TRACE_CONTENT="true")
        server.post(
            model.script(Fail(), prompt="I am the-callers-token"), "s", bearer("the-callers-token")
        )
        server.process.terminate()
        [span] = [it for it in collector.below(collector.turn("s")) if it.name.startswith("chat")]
    given = attributes(span)
    assert json.loads(given["gen_ai.input.messages"])[-1]["parts"][0]["content"] == "I am [masked]"
    assert (given["error.type"], given["gen_ai.provider.name"]) == ("400", "openai")


def test_prices_are_not_loaded_at_start_up():
    code = "import sys, app.server.extras.console.feature; sys.exit('genai_prices' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests" / "in_place", check=True)


async def test_another_replicas_usage_does_not_bring_back_an_erased_name(start):
    one, other = await start(), await start()
    await other.ask("Hello")
    assert (await one.send("olga", "DELETE", "/admin/users/ana")).status_code == 204
    assert "ana" not in [it["user"] for it in (await other.admin("usage"))["users"]]
