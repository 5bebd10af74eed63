"""Your agent's tests. Those of a starter tool are skipped once the tool is gone."""

import json

from tests.server.model import Call


def test_a_note_is_there_next_turn(server, model):
    server.skip_without("add_note", "list_notes")
    first = server.ask(model.script(Call("add_note", {"text": "buy milk"}), "Noted."))

    second = server.ask(model.script(Call("list_notes"), "One note."), first["session_id"])

    assert "buy milk" in second["tool_calls"][0]["result"]


def test_clearing_notes_waits_for_approval(server, model):
    server.skip_without("clear_notes")
    paused = server.ask(model.script(Call("clear_notes"), "All gone."))
    assert paused["status"] == "paused"

    approvals = [{"id": paused["approvals"][0]["id"], "approved": True}]
    done = server.ask(None, paused["session_id"], approvals=approvals)

    assert done["status"] == "completed"
    assert "All gone." in done["result"]


def test_a_tool_knows_who_is_asking(server, model):
    server.skip_without("whoami")

    reply = server.ask(model.script(Call("whoami")), user="ben", context={"plan": "pro"})

    result = json.loads(reply["tool_calls"][0]["result"])
    assert result == {"user": "ben", "context": {"plan": "pro"}}
