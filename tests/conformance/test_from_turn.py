"""Going on from an earlier turn, in a project that has no protocol."""

from tests.conformance.steps import history, notes
from tests.harness import Call, Fail, error_code


def test_later_turns_and_their_state_are_left_out(server, model, session):
    milk, eggs = (model.script(Call("add_note", {"text": it}), "Noted.") for it in ("milk", "eggs"))
    for prompt in (milk, eggs):
        server.ask(prompt, session)
    [waiting] = server.ask(model.script(Call("clear_notes")), session)["approvals"]
    before = server.session(session).json()
    assert before["from_turns"] == [0, 1, 2]

    assert not server.post(model.script(Fail()), session, from_turn=1).is_success
    assert server.session(session).json() | {"last_error": None} == before
    assert server.ask(edited := model.script(), session, from_turn=1)["turn"] == 4
    assert model.prompts_seen(edited) == [milk, edited]
    after = server.session(session).json()
    assert (after["from_turns"], after["approvals"]) == ([0, 1, 4], [])
    assert [(turn["turn"], turn["parent"]) for turn in after["turns"]] == [(1, 0), (4, 1)]

    answers = [{"id": waiting["id"], "approved": True}]
    assert error_code(server.post(None, session, approvals=answers)) == (409, "approval_unknown")
    both = server.post(None, session, approvals=answers, from_turn=3)
    assert error_code(both) == (400, "invalid_request")
    for gone in (2, 3, 99):
        assert error_code(server.post("No", session, from_turn=gone)) == (409, "rewind_unavailable")
    assert notes(server, model, session) == ["milk"]

    server.ask(afresh := model.script(), session, from_turn=0)
    assert history(server, model, session) == [afresh]
    assert notes(server, model, session) == []
