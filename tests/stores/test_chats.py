"""Chats that are known only by their words, whose pointers are values."""

import pytest

from tests.harness import render
from tests.harness.stores import store_variables

pytestmark = pytest.mark.xdist_group("chats")


def project(store):
    return render("autogen", store, protocols=("chat-completions",))


def chat(server, *texts):
    """The session's id, and the transcript with the reply."""
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    reply = server.http.post("/v1/chat/completions", json={"model": "m", "messages": messages})
    assert reply.is_success, reply.text
    return reply.headers["X-Session-Id"], [*texts, reply.json()["choices"][0]["message"]["content"]]


def test_the_memory_store_has_room_for_as_many_chats_as_sessions(serve, model):
    server = serve(project("memory"), AGENT_CACHE_MAX_SESSIONS=10)
    chats = [chat(server, model.script("Hello.")) for _ in range(10)]
    assert len(server.http.get("/sessions").json()["sessions"]) == 10
    for session, texts in chats:
        assert chat(server, *texts, model.script("Again."))[0] == session


def test_a_chat_that_went_on_and_was_deleted_is_restored_by_an_import(serve, model):
    sqlite, variables = project("sqlite"), store_variables("sqlite")
    server = serve(sqlite, **variables)
    session, texts = chat(server, opening := model.script("Hello.", "Hello."))
    export = sqlite.run("sessions", "export", **variables).stdout
    chat(server, *texts, model.script("Again."))
    # One that opens alike keeps their pointer in the store.
    twin, alike = chat(server, opening)
    assert (alike, twin != session) == (texts, True)
    chat(server, *texts, model.script("Twin."))
    assert server.session(session, "DELETE").status_code == 204
    imported = sqlite.run("sessions", "import", input=export, **variables)
    assert imported.returncode == 0, imported.stderr
    assert server.session(session).json()["turn"] == 1
    assert chat(server, *texts, model.script("Restored."))[0] == session
