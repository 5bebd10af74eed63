"""Stored sessions go on after their owner changes the provider, the tools or the release."""

import pytest

from tests.alive import mishaps, released
from tests.alive.pairs import Pair, having, on, on_each
from tests.harness import Call, Reply, error_code

SESSION_BYTES, TURNS, STEP = 200_000, 6, 3


def reopen(stage, session, **rules):
    chat = stage.chat(session, **rules)
    chat.saved = chat.transcript("user")
    assert chat.saved[0] == released.FIRST
    return chat


def assert_recovers(chat):
    """The first turn may take a refused call. None is needed after it, and nothing is lost."""
    chat.talk()
    assert chat.seen() == chat.saved
    assert chat.results_seen()[0][:2] == ("add_note", {"text": released.NOTE})
    assert chat.notes()[0] == released.NOTE
    assert chat.verdicts() == [None, None]


def jams(pair):
    kinds = [kind for by, kind in released.sessions(pair.framework) if by == pair.provider]
    return [kind for kind in kinds if kind in released.JAMS]


def other_providers(pair):
    stored = released.sessions(pair.framework)
    return [by for by, kind in stored if kind == "healthy" and by != pair.provider]


@on_each("kind", lambda pair: [kind for kind in jams(pair) if kind != "filtered"])
def test_a_session_that_the_release_jammed(stage, pair, kind):
    assert_recovers(reopen(stage, f"{pair.provider}.{kind}"))


@on_each("kind", lambda pair: [kind for kind in jams(pair) if kind == "filtered"])
def test_blocked_text_that_the_release_stored_costs_one_turn_at_most(stage, pair, kind):
    chat = reopen(stage, f"{pair.provider}.{kind}", blocks=(released.BANNED,))
    chat.post()
    chat.talk()
    assert chat.notes() == [released.NOTE]
    assert released.BANNED in chat.transcript("assistant")


@on_each("earlier", other_providers)
def test_a_session_from_another_provider(stage, earlier):
    assert_recovers(reopen(stage, f"{earlier}.healthy"))


@on(having("anthropic"))
def test_thinking_that_is_bound_to_other_instructions_and_tools(stage):
    assert_recovers(reopen(stage, "anthropic.bound", binds_thinking=True))


@pytest.fixture
def changed(start, stage, pair):
    """The same store, served on Bedrock by an agent that has no tools."""
    return start(
        Pair(pair.framework, "bedrock"),
        "toolless",
        AGENT_STORE_URL=stage.server.variables["AGENT_STORE_URL"],
        AGENT_MAX_SESSION_BYTES=SESSION_BYTES,
        AGENT_HISTORY_TURNS=TURNS,
        AGENT_HISTORY_STEP=STEP,
    )


@on(having("openai"))
def test_the_last_tool_is_removed_and_the_provider_changed(chat, stage, changed):
    chat.note()
    chat.ask(Reply(calls=[mishaps.erase("old", id="functions.erase:0")], thinks=True), "Gone.")
    chat.stage = changed
    for _ in range(2):
        chat.talk()
        assert [text for text in chat.seen() if text in chat.saved] == chat.saved
        said = "".join(chat.requests()[-1].texts("assistant"))
        assert (said.count("Noted."), said.count("Gone.")) == (1, 1)
    assert chat.verdicts() == [None]
    chat.stage = stage
    assert chat.ask(Call("ring"), "Rang.")["result"] == "Rang."
    assert [text for text in chat.seen() if text in chat.saved] == chat.saved
    assert chat.runs() == ["erase old", "ring"]


@on(having("openai"))
def test_the_step_is_a_setting(changed):
    chat, windows = changed.chat(), []
    for _ in range(12):
        chat.talk()
        windows.append(len(chat.seen()))
    assert windows == [1, 2, 3, 4, 5, 6, 7, 8, 6, 7, 8, 6]


@on(having("openai"))
def test_one_very_large_turn_leaves_room_for_the_next(changed):
    """It is the largest that can be saved, of those whose text leaves half of the room."""
    fits, too_large = 0, SESSION_BYTES // 2
    while too_large - fits > 500:
        trial, padding = changed.chat(), (fits + too_large) // 2
        if (response := trial.post(padding=padding)).is_success:
            chat, fits = trial, padding
        else:
            assert error_code(response) == (409, "session_full")
            too_large = padding
    assert fits > SESSION_BYTES / 10
    for _ in range(TURNS + 1):
        chat.talk()
    assert chat.transcript("user") == chat.saved
