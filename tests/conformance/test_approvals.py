"""Tools that need approval: each runs at most once, and the session is never stuck."""

import pytest

from tests.conformance.steps import answers, history, notes, runs, use
from tests.conformance.targets import BEN, WINDOW
from tests.harness import Call, Fail, Gate, error_code, usage_of


@pytest.fixture
def effect(tmp_path):
    return tmp_path / "effect"


def spend(path):
    return Call("spend", {"path": str(path)})


def test_approve(server, model, session):
    use(server, model, session, "add_note", text="milk")
    call = Call("clear_notes")
    prompt = model.script(call, "All gone.")
    paused = server.ask(prompt, session)
    assert (paused["status"], paused["turn"], paused["tool_calls"]) == ("paused", 2, [])
    assert paused["result"] == ""
    [approval] = paused["approvals"]
    assert approval == {
        "id": approval["id"],
        "kind": "approval",
        "tool": "clear_notes",
        "arguments": {},
    }
    assert server.session(session).json()["approvals"] == [approval]
    done = server.ask(None, session, approvals=answers(paused))
    assert (done["status"], done["turn"], done["result"]) == ("completed", 3, "All gone.")
    assert done["tool_calls"] == [
        {"id": call.id, "tool": "clear_notes", "arguments": {}, "result": "Cleared."}
    ]
    assert done["usage"] == usage_of(1)
    assert [role for role, _ in model.saw(prompt)[-3:]] == ["user", "assistant", "tool"]
    assert notes(server, model, session) == []
    assert history(server, model, session).count(prompt) == 1
    assert server.session(session).json()["approvals"] == []


def test_deny(server, model, session, effect):
    prompt = model.script(spend(effect), "Left alone.")
    paused = server.ask(prompt, session)
    done = server.ask(None, session, approvals=answers(paused, False))
    assert done["result"] == "Left alone."
    [call] = done["tool_calls"]
    assert "user denied" in call["result"] or "rejected by user" in call["result"]
    assert runs(effect) == 0
    assert [role for role, _ in model.saw(prompt)] == ["user", "assistant", "tool"]
    assert history(server, model, session) == [prompt]


def test_several_calls_need_one_whole_answer(server, model, session, tmp_path):
    yes, no, free = (tmp_path / name for name in ("yes", "no", "free"))
    prompt = model.script([spend(yes), Call("touch", {"path": str(free)}), spend(no)])
    paused = server.ask(prompt, session)
    ids = {approval["arguments"]["path"]: approval["id"] for approval in paused["approvals"]}
    assert ids.keys() == {str(yes), str(no)}
    whole = [{"id": ids[str(yes)], "approved": True}, {"id": ids[str(no)], "approved": False}]
    unknown = [*whole, {"id": "made-up", "approved": True}]
    assert error_code(server.post(None, session, approvals=whole[:1])) == (409, "approval_pending")
    assert error_code(server.post(None, session, approvals=unknown)) == (409, "approval_unknown")
    assert error_code(server.post(None, session, BEN, approvals=whole)) == (409, "approval_unknown")
    assert error_code(server.post("something else", session)) == (409, "approval_pending")
    assert runs(yes) == 0
    done = server.ask(None, session, approvals=whole)
    assert (done["turn"], runs(yes), runs(no), runs(free)) == (2, 1, 0, 1)
    assert len(paused["tool_calls"] + done["tool_calls"]) == 3
    assert [role for role, _ in model.saw(prompt)] == ["user", "assistant", *["tool"] * 3]
    assert history(server, model, session) == [prompt]


def test_racing_answers_run_the_tool_once(server, model, session, effect):
    paused = server.ask(model.script(spend(effect)), session)
    racing = [server.post_later(None, session, approvals=answers(paused)) for _ in range(2)]
    won, lost = sorted((future.result() for future in racing), key=lambda r: r.status_code)
    assert won.status_code == 200
    assert error_code(lost) == (409, "approval_used")
    assert runs(effect) == 1


@pytest.mark.parametrize("ending", ["failure", "cancel"])
def test_a_call_that_ran_stays_when_its_turn_fails(server, model, session, effect, ending):
    first, gate, call = model.script(Call("add_note", {"text": "a"})), Gate(), spend(effect)
    server.ask(first, session)
    prompt = model.script(Call("add_note", {"text": "b"}), call, gate, Fail())
    paused = server.ask(prompt, session)
    resume = server.post_later(None, session, approvals=answers(paused))
    gate.wait()
    if ending == "cancel":
        server.cancel(session)
    gate.open()
    assert [call["tool"] for call in resume.result().json()["error"]["tool_calls"]] == ["spend"]
    again = server.post(None, session, approvals=answers(paused))
    assert error_code(again) == (409, "approval_used")
    after = server.session(session).json()
    assert (after["turn"], after["approvals"]) == (2, [])
    assert prompt in [message["content"] for message in after["messages"]]
    told = {"role": "tool", "content": "spent", "tool_call_id": call.id, "turn": 2}
    assert after["messages"][-1] == told
    for _ in range(2):
        server.ask(later := model.script(), session)
        seen = model.saw(later)
        exchange = seen[seen.index(("user", prompt)) :][:6]
        assert [role for role, _ in exchange] == ["user", *["assistant", "tool"] * 2, "user"]
        assert "spent" in exchange[4][1]
    assert notes(server, model, session) == ["a", "b"]
    assert runs(effect) == 1


def test_what_an_approved_call_stored_stays_with_it(server, model, session):
    use(server, model, session, "add_note", text="milk")
    prompt = model.script(Call("clear_notes"), Call("add_note", {"text": "undone"}), Fail())
    paused = server.ask(prompt, session)
    assert server.post(None, session, approvals=answers(paused)).status_code == 502
    assert notes(server, model, session) == []
    assert prompt in history(server, model, session)


def test_a_failure_keeps_the_arguments_that_ran(server, model, session, effect, tmp_path):
    paused = server.ask(model.script(spend(tmp_path / "unwanted"), Fail()), session)
    edited = [answers(paused)[0] | {"arguments": {"path": str(effect)}}]
    assert server.post(None, session, approvals=edited).status_code == 502
    [call] = server.session(session).json()["messages"][1]["tool_calls"]
    assert call["arguments"] == {"path": str(effect)}
    server.ask(later := model.script(), session)
    sent = str(model.asked(later)[-1].body)
    assert str(effect) in sent
    assert "unwanted" not in sent


def test_a_denial_whose_turn_fails_drops_the_exchange(server, model, session, effect):
    paused = server.ask(model.script(spend(effect), Fail()), session)
    assert server.post(None, session, approvals=answers(paused, False)).status_code == 502
    assert server.session(session).json()["messages"] == []
    assert history(server, model, session) == []
    assert runs(effect) == 0


def test_two_pauses_in_one_exchange_with_a_full_window(server, model, session, effect):
    earlier = [model.script() for _ in range(WINDOW)]
    for prompt in earlier:
        server.ask(prompt, session)
    prompt = model.script(spend(effect), spend(effect), "Twice.")
    first = server.ask(prompt, session)
    second = server.ask(None, session, approvals=answers(first))
    assert (second["status"], runs(effect)) == ("paused", 1)
    assert server.post(None, session, approvals=answers(first)).status_code == 409
    assert server.ask(None, session, approvals=answers(second))["result"] == "Twice."
    assert runs(effect) == 2
    assert model.prompts_seen(prompt) == [*earlier, prompt][-WINDOW:]
    assert history(server, model, session) == [*earlier, prompt][1 - WINDOW :]


def test_a_resumed_tool_sees_the_answering_request(server, model, session, effect):
    paused = server.ask(model.script(spend(effect), Call("whoami")), session, context={"n": "old"})
    done = server.ask(None, session, approvals=answers(paused), context={"n": "new"})
    assert '"n": "new"' in done["tool_calls"][-1]["result"]
