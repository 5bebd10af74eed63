"""List, read and delete."""

from datetime import UTC, datetime

from tests.conformance.steps import history, notes
from tests.conformance.targets import BEN
from tests.harness import Call, Gate, error_code, new_id, say


def test_read_gives_one_neutral_transcript(server, model):
    session, call = f"a/b é%2F?{new_id()}/cancel", Call("add_note", {"text": "milk"})
    prompt = model.script(say("Noting.", call), "Noted.")
    server.ask(prompt, session)
    described = {"id": call.id, "tool": "add_note", "arguments": {"text": "milk"}}
    assert server.session(session).json() == {
        "session_id": session,
        "agent": "agent",
        "turn": 1,
        "title": prompt,
        "running": None,
        "last_error": None,
        "messages": [
            {"role": "user", "content": prompt, "turn": 1},
            {"role": "assistant", "content": "Noting.", "tool_calls": [described], "turn": 1},
            {"role": "tool", "content": "Saved.", "tool_call_id": call.id, "turn": 1},
            {"role": "assistant", "content": "Noted.", "turn": 1},
        ],
        "turns": [
            {"turn": 1, "parent": 0, "finish_reason": "stop", "output": None, "speakers": []}
        ],
        "from_turns": [0, 1],
        "approvals": [],
    }


def test_list_is_paged_newest_first(server, model):
    first, second, third = (new_id() for _ in range(3))
    for session in (first, second, third, first):
        server.ask(f"About\n{session} {new_id()}", session)
    page = server.http.get("/sessions", params={"limit": 2}).json()
    assert [(s["session_id"], s["turn"]) for s in page["sessions"]] == [(first, 2), (third, 1)]
    assert page["sessions"][0]["title"].startswith(f"About {first}")
    assert datetime.fromisoformat(page["sessions"][0]["updated_at"]).tzinfo == UTC
    rest = server.http.get("/sessions", params={"limit": 1, "cursor": page["next"]}).json()
    assert [entry["session_id"] for entry in rest["sessions"]] == [second]
    assert first not in server.http.get("/sessions", headers=BEN).text


def test_another_users_session_is_not_found(server, model, session):
    gate = Gate()
    server.ask(model.script(), session)
    turn = server.post_later(model.script(gate), session)
    gate.wait()
    assert error_code(server.session(session, headers=BEN)) == (404, "not_found")
    assert error_code(server.cancel(session, BEN)) == (404, "not_found")
    assert error_code(server.session(session, "DELETE", headers=BEN)) == (404, "not_found")
    gate.open()
    assert turn.result().json()["turn"] == 2


def test_delete_erases_everything_and_a_running_turn_cannot_undo_it(server, model, session):
    key, gate = {"Idempotency-Key": "k"}, Gate()
    prompt = model.script(Call("add_note", {"text": "gone"}), "before")
    server.ask(prompt, session, key)
    running = server.post_later(model.script(gate), session)
    gate.wait()
    assert server.session(session, "DELETE").status_code == 204
    gate.open()
    assert error_code(running.result()) == (409, "cancelled")
    assert error_code(server.session(session)) == (404, "not_found")
    assert session not in server.http.get("/sessions").text
    again = server.ask(model.script("after", prompt=prompt), session, key)
    assert (again["turn"], again["result"]) == (1, "after")
    assert history(server, model, session) == [prompt]
    assert notes(server, model, session) == []
