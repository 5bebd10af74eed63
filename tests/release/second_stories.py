"""What only the second release could store, told as in stories.py."""

import json

from tests.conformance.steps import answers, notes, unwrapped, use
from tests.harness import Call, Fail, error_code, new_id
from tests.harness.files import as_prompt, png, received, upload
from tests.protocols.chats import Chat
from tests.protocols.clients import respond
from tests.release.stories import assert_same, last_result, noting

BEN = {"Authorization": "Bearer key-of-ben"}


def a_file_in_a_paused_turn(server, model, **_):
    session, text, image = new_id(), f"prompt-{new_id()}", png(20_000)
    files = [upload("cat.png", image)]
    server.ask(noting(model, "old"), session)
    prompt = model.script(Call("clear_notes"), "Gone.", prompt=as_prompt(text, *files))
    paused = server.ask(text, session, files=files)
    transcript = server.session(session)
    [file] = [file for said in transcript.json()["messages"] for file in said.get("files", ())]
    yield
    assert_same(server.session(session), transcript)
    assert server.session(session, suffix=f"/files/{file['id']}").content == image
    assert server.session(session, suffix=f"/files/{file['id']}", headers=BEN).status_code == 404
    assert server.ask(None, session, approvals=answers(paused))["result"] == "Gone."
    assert last_result(model, prompt) == "Cleared."
    assert notes(server, model, session) == []
    assert received(model.questions[-1]) == [("image/png", image)]


def a_pause_whose_resume_fails(server, model, **_):
    server.ask(noting(model, "old"), session := new_id())
    paused = server.ask(prompt := model.script(Call("clear_notes"), Fail()), session)
    yield
    assert server.post(None, session, approvals=answers(paused)).status_code == 502
    assert notes(server, model, session) == []
    seen = model.saw(prompt)
    assert unwrapped(seen[seen.index(("user", prompt)) + 2][1]) == "Cleared."


def a_users_memory(server, model, **_):
    def recall(headers=None):
        return unwrapped(use(server, model, new_id(), "recall", headers, query=""))

    session = new_id()
    use(server, model, session, "remember", fact="Keeps two parrots.")
    stored = server.http.get("/memory")
    [item] = stored.json()["items"]
    yield
    assert_same(server.http.get("/memory"), stored)
    assert recall() == "- Keeps two parrots."
    assert "parrots" not in recall(BEN)
    use(server, model, session, "remember", fact="Lives in Oslo.")
    assert recall() == "- Lives in Oslo.\n- Keeps two parrots."
    assert server.http.delete(f"/memory/{item['id']}").status_code == 204
    assert recall() == "- Lives in Oslo."


def chats_known_only_by_their_words(server, model, **_):
    def notes_of(chat):
        return json.loads(last_result(model, chat.use("list_notes")))

    chat, paused = Chat(server, model), Chat(server, model, stream=True)
    for one in (chat, paused):
        one.say(noting(model, "one"))
        one.say(noting(model, "two"))
    clearing = paused.use("clear_notes")
    yield
    chat, paused = (_reconnected(one, server, model) for one in (chat, paused))
    # Only the stored session has the tool's state: the words alone would start a new one.
    assert (notes_of(chat), chat.warnings) == (["one", "two"], [])
    assert model.prompts_seen(chat.prompts[-1]) == chat.prompts
    chat.cut(chat.prompts[1])
    assert notes_of(chat) == ["one"]
    paused.say("approve")
    assert (last_result(model, clearing), notes_of(paused)) == ("Cleared.", [])


def _reconnected(chat, server, model):
    """The server's port has changed."""
    again = Chat(server, model)
    again.messages = chat.messages
    return again


def responses_known_only_by_their_words(server, model, **_):
    history = [{"role": "user", "content": noting(model, "worded")}]
    history.append({"role": "assistant", "content": respond(server, history).output_text})
    yield
    prompt = model.script(Call("list_notes"))
    respond(server, [*history, {"role": "user", "content": prompt}])
    assert json.loads(last_result(model, prompt)) == ["worded"]


def a_question_asked_in_text(server, model, **_):
    def say(prompt):
        return server.http.post("/invocations", json={"prompt": prompt, "session_id": session})

    session, clearing = new_id(), model.script(Call("clear_notes"), "Gone.")
    say(noting(model, "old"))
    decision = answers(say(clearing).json())
    yield
    assert say("approve").json()["result"] == "Gone."
    assert error_code(server.post(None, session, approvals=decision)) == (409, "approval_used")
    assert notes(server, model, session) == []


SECOND_STORIES = [
    a_file_in_a_paused_turn,
    a_pause_whose_resume_fails,
    a_users_memory,
    chats_known_only_by_their_words,
    responses_known_only_by_their_words,
    a_question_asked_in_text,
]
