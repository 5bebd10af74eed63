"""recall, state, isolation and window."""

import pytest

from tests.conformance.steps import history, notes, use
from tests.conformance.targets import BEN, WINDOW
from tests.harness import Call, new_id, say


def test_recall_each_message_once_and_in_order(server, model, session):
    first = model.script("one")
    second = model.script(say("Noting.", Call("add_note", {"text": "milk"})), "two")
    third = model.script("three")
    turns = [server.ask(prompt, session)["turn"] for prompt in (first, second, third)]
    assert turns == [1, 2, 3]
    seen = [(role, "" if role == "tool" else text) for role, text in model.saw(third)]
    assert seen == [
        ("user", first),
        ("assistant", "one"),
        ("user", second),
        ("assistant", "Noting."),
        ("tool", ""),
        ("assistant", "two"),
        ("user", third),
    ]
    assert len(model.asked(third)[-1].texts("system")) == 1


def test_recall_keeps_a_prompt_that_is_sent_twice(server, model, session):
    prompt = model.script()
    server.ask(prompt, session)
    server.ask(prompt, session)
    assert history(server, model, session) == [prompt, prompt]


@pytest.mark.parametrize("text", ["nul\0 é 漢 😀 \u2028 \r\n {name} {{x}} %s", "  spaces  "])
def test_recall_any_text_unchanged(server, model, session, text):
    prompt = model.script(text, prompt=f"{text}{new_id()}{text}")
    assert server.ask(prompt, session)["result"] == text
    assert history(server, model, session) == [prompt]
    assert server.session(session).json()["messages"][0]["content"] == prompt


def test_state_outlasts_the_window(server, model, session):
    use(server, model, session, "add_note", text="first é")
    assert "count=1" in use(server, model, session, "count")
    for _ in range(WINDOW):
        server.ask(model.script(), session)
    use(server, model, session, "add_note", text="second")
    assert notes(server, model, session) == ["first é", "second"]
    assert "count=2" in use(server, model, session, "count")


def test_state_keeps_parallel_writes(server, model, session):
    calls = [Call("add_note", {"text": text}) for text in "abc"]
    reply = server.ask(model.script(calls), session)
    assert sorted(call["id"] for call in reply["tool_calls"]) == sorted(call.id for call in calls)
    assert sorted(notes(server, model, session)) == ["a", "b", "c"]


def test_isolation_between_sessions(server, model, session):
    use(server, model, session, "add_note", text="mine")
    for other in (session.upper() + "X", f"{session}/"):
        assert history(server, model, other) == []
        assert notes(server, model, other) == []


def test_isolation_between_users_of_one_id(server, model, session):
    use(server, model, session, "add_note", text="of ana")
    assert history(server, model, session, BEN) == []
    assert notes(server, model, session, BEN) == []
    assert notes(server, model, session) == ["of ana"]


def test_isolation_without_a_session_id(server, model):
    prompts = [model.script(), model.script()]
    first, second = (server.post(prompt) for prompt in prompts)
    assert first.json()["session_id"] == first.headers["x-session-id"]
    assert first.json()["session_id"] != second.json()["session_id"]
    assert model.prompts_seen(prompts[1]) == [prompts[1]]
    assert history(server, model, first.json()["session_id"]) == [prompts[0]]


def test_window_holds_whole_turns(server, model, session):
    # More messages than any framework's own default window.
    prompts = [
        model.script(*([Call("count"), Call("whoami")] for _ in range(5)))
        for _ in range(WINDOW + 2)
    ]
    for number, prompt in enumerate(prompts, 1):
        server.ask(prompt, session)
        for question in model.asked(prompt):
            assert question.texts("user") == prompts[:number][-WINDOW:]
    roles = [role for role, _ in model.saw(prompts[-1])]
    assert roles[0] == "user"
    assert roles.count("tool") == 10 * WINDOW
    transcript = server.session(session).json()["messages"]
    assert [message["content"] for message in transcript if message["role"] == "user"] == prompts
