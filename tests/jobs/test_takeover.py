"""One replica is killed under jobs of every kind, and another goes on with them."""

import hashlib
import json
import os
import re
import signal
import time
from subprocess import run
from types import SimpleNamespace

import pytest

from app.server.core.events import Prompt
from app.server.core.files import File
from tests.harness import ROOT, Call, Fail, Gate, error_code, new_id, render, say, wait_for
from tests.harness.faults import Busy, Reply
from tests.harness.stores import Redis
from tests.jobs.helpers import Reader, Stall, begin, follow, pieced, settled

TOKEN = "a-token-that-must-not-be-stored"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
A2A = {"A2A-Version": "1.0"}
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}
MAIN = """
def before_turn(turn):
    if turn.context.get("hooked"):
        turn.context["client"] = object()
        turn.state["count"] = turn.state.get("count", 0) + 10 * ("admin" in turn.roles)

app = create_app(build_agent, approvers={"report": "manager"}, before_turn=before_turn)
"""


def rpc(method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return {"json": body, "headers": A2A}


def follow_response(server, reader):
    return follow(server, reader.frames[0]["response"]["conversation"]["id"])


@pytest.fixture(scope="module")
def crash(serve_module, model, tmp_path_factory):
    extras = "chat-page", "jobs"
    project = render("strands", "sqlite", protocols=("responses", "a2a"), extras=extras)
    project = project.with_agent("probe").edited(
        "app/main.py", "app = create_app(build_agent)", MAIN
    )
    victim = serve_module(project)
    it = SimpleNamespace(folder=tmp_path_factory.mktemp("effects"), prompts={}, gates=[])
    it.server = server = serve_module(victim.project, **victim.variables)

    def script(name, *steps):
        it.prompts[name] = model.script(*steps)
        return it.prompts[name]

    def effect(tool, name):
        return Call(tool, {"path": str(it.folder / name)})

    def gate():
        it.gates.append(Gate())
        return it.gates[-1]

    for name, again in (("same", "The answer is 42."), ("other", "The reply is 42.")):
        opening = say("So. ", effect("touch", name))
        begin(victim, script(name, opening, Stall("The answer i"), again), name)
    it.readers = {name: follow(victim, name) for name in ("same", "other")}
    it.elsewhere = follow(server, "other")

    steps = say("So. ", effect("touch", "response")), Stall("The ans"), "The answer is 42."
    body = {"input": script("response", *steps), "instructions": "Be brief.", "tools": [WEATHER]}
    body |= {"background": True, "stream": True, "conversation": "response"}
    it.response = Reader(victim, "POST", "/v1/responses", json=body)
    it.revised = {}
    for name, *steps in [
        ("last", "The reply is 42."),
        ("early", say("The reply ", Call("count")), "is 42."),
    ]:
        body = body | {
            "input": script(name, Stall("The answer"), *steps),
            "conversation": f"r-{name}",
        }
        it.revised[name] = Reader(victim, "POST", "/v1/responses", json=body)

    parts = [{"text": script("task", effect("touch", "task"), Stall("The ans"), "It is 42.")}]
    message = {"messageId": new_id(), "role": "ROLE_USER", "parts": parts}
    it.task = Reader(victim, "POST", "/a2a", **rpc("SendStreamingMessage", message=message))

    steps = effect("spend", "approved"), Call("count"), gate(), Call("count"), "Spent."
    [asked] = victim.ask(script("approved", *steps), "approved")["approvals"]
    it.answer = [{"id": asked["id"], "approved": True}]
    begin(victim, None, "approved", approvals=it.answer)
    steps = Call("report", {"times": 1}), gate(), "Reported."
    [asked] = victim.ask(script("role", *steps), "role")["approvals"]
    assert victim.http.post(f"/approvals/{asked['id']}", json={"approved": True}).is_success
    steps = gate(), Call("count"), "Counted."
    begin(victim, script("hooked", *steps), "hooked", context={"hooked": True})

    files = [{"name": "a.txt", "data": "aGVsbG8="}]
    it.prompts["files"] = Prompt.of("Read it.", [File.of("a.txt", None, b"hello")]).text
    model.script(gate(), Call("file_sizes"), "Read.", prompt=it.prompts["files"])
    begin(victim, "Read it.", "files", files=files)
    begin(victim, script("cut", effect("block", "cut"), "Checked."), "cut")
    steps = gate(), Call("token_digest"), Call("token_digest"), "Proved."
    begin(victim, script("token", *steps), "token", BEARER)
    begin(victim, script("no-need", gate(), "Fine."), "no-need", BEARER)
    begin(victim, script("first", gate(), "First."), "line")
    for name in ("cancelled", "deleted"):
        begin(victim, script(name, effect("touch", name), gate(), Gate()), name)

    for each in it.gates:
        each.wait()
    for reader in (*it.readers.values(), it.elsewhere, it.task):
        reader.has("The ans")
    for reader in (it.response, *it.revised.values()):  # whose streams hold the words back
        reader.has("response.created")
        follow_response(victim, reader).has("The ans")
    wait_for((it.folder / "cut").exists)
    it.export = export(victim)
    victim.kill()
    it.next = server.post_later(script("second", "Second."), "line")
    it.meanwhile = server.session("same").json()
    it.cancelled = server.cancel("cancelled").json()
    assert server.session("deleted", "DELETE").status_code == 204
    return it


def ran(crash, name):
    return (crash.folder / name).read_text().count("ran")


def export(server):
    return server.project.run("sessions", "export", **server.variables).stdout


def by_id(lines):
    return {each["session_id"]: each for each in map(json.loads, lines.splitlines())}


def test_a_job_between_two_processes_is_shown_as_running(crash):
    assert crash.meanwhile["running"]["prompt"] == crash.prompts["same"]
    assert crash.meanwhile["last_error"] is None


@pytest.mark.parametrize(("name", "word"), [("same", "answer"), ("other", "reply")])
def test_a_reader_goes_on_from_the_middle_of_a_models_text(crash, name, word):
    reader = crash.readers[name]
    frames = reader.ended() + follow(crash.server, name, reader.last_id).ended()
    text, steps = pieced(frames)
    assert text == frames[-1]["result"] == f"So. The {word} is 42."
    assert [kind for kind, _ in steps] == ["tool_call", "tool_result"]
    assert ('"replace"' in json.dumps(frames)) == (name == "other")
    assert ran(crash, name) == 1
    assert pieced(follow(crash.server, name).ended()) == (text, steps)


def test_a_reader_on_another_replica_never_loses_its_stream(crash):
    assert pieced(crash.elsewhere.ended())[0] == "So. The reply is 42."
    assert crash.elsewhere.frames[-1]["type"] == "done"


def test_a_response_goes_on_with_its_numbers_instructions_and_tools(crash, model):
    before = crash.response.ended()
    path = f"/v1/responses/{before[0]['response']['id']}"
    query = {"stream": "true", "starting_after": before[-1]["sequence_number"]}
    events = before + Reader(crash.server, "GET", path, params=query).ended()
    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    deltas = [each["delta"] for each in events if each["type"] == "response.output_text.delta"]
    assert "".join(deltas) == "So. The answer is 42."
    assert events[-1]["response"] == crash.server.http.get(path).json()
    asked = model.asked(crash.prompts["response"])[-1]
    assert "weather" in asked.tools
    assert "Be brief." in "".join(asked.texts("system"))
    assert ran(crash, "response") == 1


@pytest.mark.parametrize("name", ["last", "early"])
def test_a_response_whose_model_says_something_else_gives_that_alone(crash, name):
    before = crash.revised[name].ended()
    path = f"/v1/responses/{before[0]['response']['id']}"
    query = {"stream": "true", "starting_after": before[-1]["sequence_number"]}
    events = before + Reader(crash.server, "GET", path, params=query).ended()
    done = [each["text"] for each in events if each["type"] == "response.output_text.done"]
    deltas = [each["delta"] for each in events if each["type"] == "response.output_text.delta"]
    items = crash.server.http.get(path).json()["output"]
    assert done == [each["content"][0]["text"] for each in items if each["type"] == "message"]
    assert "".join(deltas) == "".join(done) == "The reply is 42."
    assert Reader(crash.server, "GET", path, params={"stream": "true"}).ended() == events


def test_a_task_goes_on(crash):
    task_id = crash.task.ended()[0]["result"]["task"]["id"]

    def read():
        task = crash.server.http.post("/a2a", **rpc("GetTask", id=task_id)).json()["result"]
        return task["status"]["state"] != "TASK_STATE_WORKING" and task

    task = wait_for(read)
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"
    assert task["artifacts"][0]["parts"][0]["text"] == "It is 42."
    assert ran(crash, "task") == 1


def test_an_approved_call_runs_once_and_its_turn_ends(crash, model):
    transcript = settled(crash.server, "approved")
    assert (transcript["last_error"], transcript["turn"]) == (None, 2)
    results = [text for role, text in model.saw(crash.prompts["approved"]) if role == "tool"]
    assert results == ["spent", "count=1", "count=2"]
    again = crash.server.post(None, "approved", approvals=crash.answer)
    assert error_code(again) == (409, "approval_used")
    assert ran(crash, "approved") == 1


def test_a_managers_approval_still_counts(crash):
    messages = settled(crash.server, "role")["messages"]
    *_, call = (call for each in messages for call in each.get("tool_calls", ()))
    assert call["decided_by"] == "local"
    assert [each["content"] for each in messages[-2:]] == ["reported", "Reported."]


def test_before_turn_sets_up_each_run(crash, model):
    settled(crash.server, "hooked")
    assert model.saw(crash.prompts["hooked"])[-1] == ("tool", "count=11")


def test_the_prompts_files_are_there_after_a_takeover(crash, model):
    assert settled(crash.server, "files")["messages"][0]["files"][0]["name"] == "a.txt"
    assert model.saw(crash.prompts["files"])[-1] == ("tool", "[5]")


def test_a_tool_that_was_cut_off_is_not_run_again(crash, model):
    assert settled(crash.server, "cut")["messages"][-1]["content"] == "Checked."
    assert "may have run" in model.saw(crash.prompts["cut"])[-1][1]
    assert ran(crash, "cut") == 1


def test_a_turn_that_needs_the_token_waits_for_its_caller(crash, model):
    server = crash.server
    assert settled(server, "no-need")["turn"] == 1
    assert settled(server, "token")["last_error"]["code"] == "token_needed"
    assert TOKEN not in crash.export
    resumed = server.session("token", "POST", "/resume", BEARER)
    assert resumed.json() == {"session_id": "token", "turn": 1, "status": "running"}
    assert resumed.status_code == 202
    assert settled(server, "token")["turn"] == 1
    digest = hashlib.sha256(TOKEN.encode()).hexdigest()
    assert model.saw(crash.prompts["token"])[-1] == ("tool", digest)


def test_a_prompt_does_not_overtake_a_job(crash, model):
    assert crash.next.result().json()["turn"] == 2
    assert ("assistant", "First.") in model.saw(crash.prompts["second"])


def test_a_cancel_and_a_delete_reach_a_job_that_no_process_runs(crash):
    server = crash.server
    assert crash.cancelled["cancelled"]
    assert settled(server, "cancelled")["last_error"]["code"] == "cancelled"
    assert error_code(server.session("cancelled", "POST", "/resume")) == (409, "not_resumable")
    assert error_code(server.session("deleted", "POST", "/resume")) == (404, "not_found")
    settled(server, "same")
    assert "unsaved/step/0" in by_id(crash.export)["cancelled"]["parts"]
    sessions = by_id(export(server))
    assert "deleted" not in sessions
    assert sessions["cancelled"]["parts"] == {}
    assert not [name for name in sessions["same"]["parts"] if name.startswith("unsaved/")]


@pytest.mark.parametrize(
    ("outage", "waits"), [(Busy(503, 7), ["1", "2"]), (Reply("Hal", finish=None), ["1"])]
)
def test_a_providers_outage_is_waited_out(crash, model, tmp_path, outage, waits):
    earlier = len(crash.server.log)
    touch = Call("touch", {"path": str(tmp_path / "touched")})
    begin(crash.server, model.script(touch, outage, "Whole."), session := new_id())
    frames = follow(crash.server, session).ended()
    assert (frames[-1]["type"], pieced(frames)[0]) == ("done", "Whole.")
    assert frames[-1]["usage"]["input_tokens"] == 20
    assert re.findall(r"waits (\d+) s", crash.server.log[earlier:]) == waits
    assert (tmp_path / "touched").read_text() == "ran\n"


@pytest.mark.parametrize("approved", [True, False])
def test_resume_goes_on_with_an_answer_that_failed(crash, model, tmp_path, approved):
    server, session, path = crash.server, new_id(), tmp_path / "spent"
    prompt = model.script(Call("spend", {"path": str(path)}), Call("count"), Fail(401))
    [asked] = server.ask(prompt, session)["approvals"]
    key, answer = {"Idempotency-Key": "k"}, [{"id": asked["id"], "approved": approved}]
    begin(server, None, session, key, approvals=answer)
    assert settled(server, session)["last_error"]["code"] == "turn_failed"
    model.script(Call("count"), "Done.", prompt=prompt)
    assert server.session(session, "POST", "/resume").status_code == 202
    assert settled(server, session)["turn"] == 2
    assert [text for role, text in model.saw(prompt) if role == "tool"][1:] == [
        "count=1",
        "count=2",
    ]
    assert path.read_text() == "ran\n" if approved else not path.exists()
    assert server.ask(None, session, key, approvals=answer, background=True)["result"] == "Done."


def test_deleting_a_failed_response_takes_its_steps(crash, model):
    server, session = crash.server, new_id()
    body = {"input": model.script(Call("count"), Fail(401)), "conversation": session}
    made = server.http.post("/v1/responses", json=body | {"background": True}).json()
    settled(server, session)
    assert server.http.delete(f"/v1/responses/{made['id']}").is_success
    assert error_code(server.session(session, "POST", "/resume")) == (409, "not_resumable")


def test_the_guides_commands_work(crash):
    guide = (ROOT / "docs/guides/long-job.md").read_text()
    commands = re.findall(r"```sh\n(curl[^`]*/sessions/job[^`]*)```", guide)
    script = "\n".join(commands).replace("http://127.0.0.1:8080", crash.server.url)
    output = run(["sh", "-ec", script], env={"PATH": os.environ["PATH"]}, capture_output=True)
    assert b'"type":"done"' in output.stdout
    assert b"not_resumable" in output.stdout


def test_a_shutdown_hands_over_between_two_steps(crash, serve, model, tmp_path):
    server = serve(crash.server.project, **crash.server.variables | {"AGENT_SHUTDOWN_SECONDS": 6})
    paths = [tmp_path / str(number) for number in range(200)]
    begin(server, prompt := model.script(*(Call("block", {"path": str(p)}) for p in paths)), "last")
    wait_for(paths[0].exists)
    server.process.send_signal(signal.SIGTERM)

    def has_left():  # each call takes a while, so that a shutdown at any moment would cut one off
        time.sleep(0.1)
        for path in paths:
            path.unlink(missing_ok=True)
        return server.process.poll() is not None

    wait_for(has_left)
    assert "outcome=handed_over" in server.log
    model.script("Done.", prompt=prompt)
    for path in paths:
        path.unlink(missing_ok=True)
    wait_for(lambda: has_left() and not crash.server.session("last").json()["running"])
    assert {text for role, text in model.saw(prompt) if role == "tool"} == {"unblocked"}


def test_erasing_a_user_stops_their_job_and_takes_its_steps(crash, model):
    """The last on this server, since it takes the other tests' sessions too."""
    server = crash.server
    begin(server, model.script(Call("count"), gate := Gate()), "erased")
    gate.wait()
    server.project.run("sessions", "erase-user", "local", **server.variables).check_returncode()
    wait_for(lambda: "'erased' turn=1 outcome=cancelled" in server.log)
    assert "erased" not in by_id(export(server))


@pytest.mark.all_pairs
def test_a_job_waits_for_a_store_that_is_down_for_longer_than_its_lease(serve, model, tmp_path):
    project, redis = render("strands", "redis", extras=("jobs",)).with_agent("probe"), Redis()
    server = serve(project, **redis.empty_store())
    serve(project, **server.variables)  # which must leave the job with its living holder
    touch = Call("touch", {"path": str(tmp_path / "touched")})
    begin(server, prompt := model.script(gate := Gate(), touch, "Done."), "job")
    gate.wait()
    redis.stop()
    gate.open()
    time.sleep(6)
    assert not (tmp_path / "touched").exists()
    redis.start()
    wait_for(lambda: "outcome=" in server.log)
    assert "outcome=completed" in server.log
    assert (len(model.asked(prompt)), (tmp_path / "touched").read_text()) == (2, "ran\n")
