"""What clients begin on a release and go on with afterwards. The update comes at each `yield`."""

import json

from tests.conformance.steps import answers, notes, unwrapped
from tests.harness import Call, error_code, new_id
from tests.harness.projects import scratch_folder
from tests.protocols.clients import decisions, refusal, respond, sdk


def released_part(new, old):
    """`new` without the fields that `old` lacks, since a reply may gain fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: released_part(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(released_part, new, old))
    return new


def assert_same(response, earlier):
    assert response.status_code == earlier.status_code == 200, response.text
    assert released_part(response.json(), earlier.json()) == earlier.json()


def noting(model, text):
    return model.script(Call("add_note", {"text": text}), f"Noted {text}.")


def received(model, prompt):
    """The messages of the last model call that had this prompt, with their calls and ids."""
    return [message for message in model.asked(prompt)[-1].messages if message.role != "system"]


def last_result(model, prompt):
    role, text = model.saw(prompt)[-1]
    assert role == "tool"
    return unwrapped(text)


def branch(server, model, parent, user="ana"):
    """The earlier prompts and the notes that a new response on this parent finds."""
    prompt = model.script(Call("list_notes"))
    respond(server, prompt, parent, user)
    return model.prompts_seen(prompt)[:-1], json.loads(last_result(model, prompt))


def the_owners_routes(server, model, **_):
    def check():
        assert server.http.get("/me").json() == {
            "user": "ana",
            "token": "key-of-ana",
            "model": "gpt-5.4-mini",
            "opened": [model.environment["OPENAI_API_KEY"]],
        }
        stranger = server.post("Hello", headers={"Authorization": "Bearer guess"})
        assert error_code(stranger) == (401, "unauthenticated")
        for code, status in {"unauthenticated": 401, "forbidden": 403, "not_found": 404}.items():
            assert error_code(server.http.get(f"/refuse/{code}")) == (status, code)
        server.ask(prompt := model.script(Call("whoami")), context={"plan": "pro"})
        assert json.loads(last_result(model, prompt)) == {"user": "ana", "context": {"plan": "pro"}}

    check()
    yield
    check()


def history_and_a_tools_state(server, model, **_):
    session, first, second = f"é/{new_id()}", noting(model, "milk"), noting(model, "thé")
    server.ask(first, session)
    server.ask(second, session)
    history, transcript = received(model, second), server.session(session)
    yield
    assert_same(server.session(session), transcript)
    third = noting(model, "jam")
    reply = server.ask(third, session, expect_turn=3)
    assert not reply.get("warnings")
    assert received(model, third)[: len(history)] == history
    assert model.saw(third)[len(history) :][:2] == [("assistant", "Noted thé."), ("user", third)]
    assert notes(server, model, session) == ["milk", "thé", "jam"]


def the_list_of_sessions(server, model, **_):
    cleo = {"Authorization": "Bearer key-of-cleo"}
    server.ask(model.script(), headers=cleo)
    respond(server, model.script(), user="cleo", extra_headers={"x-agent-response-id": new_id()})
    listed = server.http.get("/sessions", headers=cleo)
    assert len(listed.json()["sessions"]) == 2
    finn = {"Authorization": "Bearer key-of-finn"}
    scripts = {"paused": model.script(Call("clear_notes")), "idle": model.script()}
    ids = {status: server.ask(each, headers=finn)["session_id"] for status, each in scripts.items()}
    yield
    assert_same(server.http.get("/sessions", headers=cleo), listed)
    for status in ("paused", "idle", "paused"):  # each labels the sessions of the other
        page = server.http.get(f"/sessions?status={status}", headers=finn).json()
        assert [each["session_id"] for each in page["sessions"]] == [ids[status]]


def idempotency_keys(server, model, **_):
    session, parent = new_id(), respond(server, model.script())

    def post(key, path="/invocations", **body):
        return server.http.post(path, json=body, headers={"Idempotency-Key": key})

    def again(response):
        request = response.request
        key = request.headers["Idempotency-Key"]
        return post(key, request.url.path, **json.loads(request.content))

    sent = [
        post("a", session_id=session, prompt=noting(model, "once"), context={"page": 1}),
        paused := post("b", session_id=session, prompt=model.script(Call("clear_notes"))),
        post("c", session_id=session, approvals=answers(paused.json(), False), expect_turn=3),
        post("d", "/v1/responses", previous_response_id=parent.id, input=model.script()),
    ]
    yield
    calls = len(model.questions)
    for response in sent:
        assert_same(again(response), response)
    changed = post("a", session_id=session, prompt="Something else")
    assert error_code(changed) == (409, "idempotency_conflict")
    assert len(model.questions) == calls
    assert notes(server, model, session) == ["once"]


def paused_approvals(server, model, **_):
    pauses = []
    for approved in (True, False):
        session, first, second = new_id(), noting(model, "old"), model.script(Call("clear_notes"))
        server.ask(first, session)
        decision = answers(server.ask(second, session), approved)
        pauses.append((approved, session, [first, second], decision, server.session(session)))
    yield
    for approved, session, prompts, decision, transcript in pauses:
        assert_same(server.session(session), transcript)
        assert error_code(server.post("Hello", session)) == (409, "approval_pending")
        assert server.ask(None, session, approvals=decision)["status"] == "completed"
        assert model.prompts_seen(prompts[-1]) == prompts
        assert (last_result(model, prompts[-1]) == "Cleared.") == approved
        assert error_code(server.post(None, session, approvals=decision)) == (409, "approval_used")
        assert notes(server, model, session) == ([] if approved else ["old"])


def an_ag_ui_thread(server, model, new_thread):
    thread, first, second = new_thread(server), noting(model, "one"), noting(model, "two")
    third, fourth = model.script(Call("clear_notes")), model.script()
    thread.run(first)
    thread.run(second)
    interrupted = thread.run(third)
    yield
    thread.run(resume=interrupted.answers())
    assert thread.state == {"notes": []}
    assert thread.run(fourth).warnings == []
    assert model.prompts_seen(fourth) == [first, second, third, fourth]
    edited = thread.cut_after(second)["content"] = model.script(Call("list_notes"))
    thread.run()
    assert model.prompts_seen(edited) == [first, edited]
    assert (last_result(model, edited), thread.state) == ('["one"]', {"notes": ["one"]})


def a_responses_chain_with_a_branch(server, model, **_):
    prompts = {name: noting(model, name) for name in ("root", "left", "right")}
    root = respond(server, prompts["root"])
    sides = {name: respond(server, prompts[name], root) for name in ("left", "right")}
    paused = respond(server, clearing := model.script(Call("clear_notes")), sides["left"])
    deleted = respond(server, model.script(), root)
    sdk(server).delete(deleted.id)
    stored = [server.http.get(f"/v1/responses/{one.id}") for one in (root, *sides.values(), paused)]
    yield
    for response in stored:
        assert_same(server.http.get(response.url.path), response)
    assert refusal(sdk(server).retrieve, deleted.id)[0] == 404
    respond(server, decisions(paused), paused)
    assert last_result(model, clearing) == "Cleared."
    for name, side in sides.items():
        assert branch(server, model, side) == ([prompts["root"], prompts[name]], ["root", name])
    assert branch(server, model, root) == ([prompts["root"]], ["root"])


def a_program_that_reads_the_agents_function_calls(server, model, **_):
    def check():
        body = {"input": noting(model, "a"), "stream": True}
        lines = server.http.post("/v1/responses", json=body).text.split("\n")
        *_, last = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
        call, result, _ = last["response"]["output"]
        assert (call["type"], call["name"]) == ("function_call", "add_note")
        assert (result["call_id"], result["output"]) == (call["call_id"], "Saved.")

    check()
    yield
    check()


def a_replay_of_the_releases_items(server, model, **_):
    first, tools = noting(model, "old"), [{"type": "function", "name": "pick"}]
    response = respond(server, first)
    paused = respond(server, picking := model.script(Call("pick"), "Red."), response, tools=tools)
    yield
    second = {"role": "user", "content": noting(model, "new")}
    history = [{"role": "user", "content": first}, *response.output, second]
    history += respond(server, history).output
    reference = {"type": "item_reference", "id": response.output[-1].id}
    assert refusal(respond, server, [reference, second]) == (400, "invalid_request", "input.0.id")
    third = model.script(Call("list_notes"))
    respond(server, [*history, {"role": "user", "content": third}])
    said = [text for _, text in model.saw(third)]
    assert [said.count(text) for text in (first, "Noted old.", second["content"])] == [1, 1, 1]
    assert last_result(model, third) == '["new"]'
    result = {"type": "function_call_output", "call_id": paused.output[0].call_id, "output": "red"}
    assert respond(server, [*paused.output, result], paused).output_text == "Red."
    assert last_result(model, picking) == "red"
    assert branch(server, model, response) == ([first], ["old"])


def a_response_id_chosen_by_the_host(server, model, **_):
    chosen, prompt = f"caresp_{new_id()}", noting(model, "hosted")
    response = respond(server, prompt, extra_headers={"x-agent-response-id": chosen})
    stored = server.http.get(f"/responses/{chosen}")
    yield
    assert_same(server.http.get(f"/responses/{chosen}"), stored)
    assert refusal(sdk(server, "ben").retrieve, chosen)[0] == 404
    assert branch(server, model, response) == ([prompt], ["hosted"])
    sdk(server).delete(chosen)
    assert refusal(sdk(server).retrieve, chosen)[0] == 404


def an_export(server, model, **_):
    def sessions(*arguments):
        done = server.project.run("sessions", *arguments, **server.variables)
        assert done.returncode == 0, done.stderr

    chosen, prompt = f"caresp_{new_id()}", noting(model, "exported")
    file, dora = scratch_folder() / "export.jsonl", {"Authorization": "Bearer key-of-dora"}
    response = respond(server, prompt, user="dora", extra_headers={"x-agent-response-id": chosen})
    stored = server.http.get(f"/responses/{chosen}", headers=dora)
    listed = server.http.get("/sessions", headers=dora)
    sessions("export", file, "--user", "dora")
    sdk(server, "dora").delete(chosen)
    yield
    assert server.http.get("/sessions", headers=dora).json()["sessions"] == []
    sessions("import", file)
    assert_same(server.http.get("/sessions", headers=dora), listed)
    assert_same(server.http.get(f"/responses/{chosen}", headers=dora), stored)
    assert branch(server, model, response, "dora") == ([prompt], ["exported"])


STORIES = [
    the_owners_routes,
    history_and_a_tools_state,
    the_list_of_sessions,
    idempotency_keys,
    paused_approvals,
    an_ag_ui_thread,
    a_responses_chain_with_a_branch,
    a_response_id_chosen_by_the_host,
]
FIRST_STORIES = [
    a_program_that_reads_the_agents_function_calls,
    a_replay_of_the_releases_items,
    an_export,
]
