# mypy: ignore-errors
"""The server's promises, checked with your agent by what its model receives."""

import json
import logging
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from .subject import PACKAGE, RefusalError


@pytest.fixture
def session():
    return secrets.token_hex(8)


def converse(server, model, session, turns):
    prompts = [model.script() for _ in range(turns)]
    for prompt in prompts:
        server.ask(prompt, session)
    return prompts


def refused(response):
    assert response.is_error, response.text
    return response.json()["error"]["code"]


def test_recall_each_prompt_once_and_in_order(server, model, session, conversing):
    prompts = converse(server, model, session, 3)

    assert model.prompts_seen(prompts[-1]) == prompts


def test_recall_a_streamed_turn(server, model, session, conversing):
    first, second = model.script(), model.script()
    lines = server.post(first, session, stream=True).text.split("\n")
    *frames, done = (json.loads(line[6:]) for line in lines if line.startswith("data: "))

    server.ask(second, session)

    assert "".join(frame for frame in frames if isinstance(frame, str)) == done["result"]
    assert model.prompts_seen(second) == [first, second]


def test_window_holds_the_last_turns(server, model, session, conversing):
    window = server.settings.history_turns

    prompts = converse(server, model, session, window + 2)

    assert model.prompts_seen(prompts[-1]) == prompts[-window:]


def test_isolation_of_sessions_and_users(server, model, session):
    server.ask(secret := model.script(), session)

    for other, user in [(f"{session}-2", "ana"), (session, "ben"), (None, "ana"), (None, "ana")]:
        assert server.ask(prompt := model.script(), other, user=user)["turn"] == 1
        assert not server.takes_messages or model.prompts_seen(prompt) == [prompt]
        assert not any(secret in json.dumps(question.body) for question in model.asked(prompt))
    assert refused(server.read(session, user="cho")) == "not_found"


def test_order_of_turns_sent_together(server, model, session):
    prompts = [model.script() for _ in range(3)]

    with ThreadPoolExecutor(3) as pool:
        turns = list(pool.map(lambda prompt: server.ask(prompt, session)["turn"], prompts))

    assert sorted(turns) == [1, 2, 3]
    in_order = [prompts[turns.index(turn)] for turn in (1, 2, 3)]
    assert not server.takes_messages or model.prompts_seen(in_order[-1]) == in_order


def test_atomic_when_the_model_fails(server, model, session):
    first, failing, last = model.script(), model.script(RefusalError(400, "No.")), model.script()
    server.ask(first, session)
    if not (server.takes_messages or model.asked(first)):
        pytest.skip("the agent does not give its input to a model")

    assert refused(server.post(failing, session)) == "turn_failed"

    assert server.ask(last, session)["turn"] == 2
    assert not server.takes_messages or model.prompts_seen(last) == [first, last]


def test_honest_about_a_session_that_is_not_there(server, model, session):
    prompt = model.script()

    assert refused(server.post(prompt, session, expect_turn=2)) == "turn_mismatch"
    assert not model.asked(prompt)


def test_once_for_a_repeated_key(server, model, session):
    prompt, key = model.script(), {"Idempotency-Key": "one"}
    reply = server.ask(prompt, session, headers=key)
    calls = len(model.asked(prompt))

    assert server.ask(prompt, session, headers=key) == reply
    assert len(model.asked(prompt)) == calls


def test_private_context_lasts_one_turn(server, model, session):
    secret, prompt = secrets.token_hex(8), model.script()
    server.ask(model.script(), session, context={"secret": secret})

    server.ask(prompt, session)

    assert secret not in json.dumps([question.body for question in model.asked(prompt)])
    assert secret not in server.read(session).text


def test_bounded_by_evicting_the_least_recently_used(server, model, session):
    size = server.settings.cache_max_sessions
    sessions = [f"{session}-{number}" for number in range(size + 1)]

    for name in [*sessions[: size // 2], sessions[0], *sessions[size // 2 :]]:
        server.ask(model.script(), name, user=name)  # a user with many would make the room

    assert refused(server.read(sessions[1], user=sessions[1])) == "not_found"
    assert server.read(sessions[0], user=sessions[0]).json()["turn"] == 2


def test_quiet_about_prompts(server, model, session, capfd, caplog):
    server.ask(prompt := model.script(), session)

    own = [record for record in caplog.records if record.name.startswith(PACKAGE)]
    logged = "".join(map(logging.Formatter().format, own))
    assert prompt not in logged + "".join(capfd.readouterr())
