"""The Agents SDK, LangChain and Vercel's AI SDK, with their default settings, on Responses."""

import json

import pytest

from tests.clients.chats import CLIENTS, ClientError
from tests.conformance.steps import runs
from tests.harness import Call, Fail, say
from tests.harness.files import png, upload

pytestmark = pytest.mark.xdist_group("clients")
UNSTORED = {
    "agents-sdk": {"store": False},
    "langchain": {"store": False},
    "vercel": {"providerOptions": {"openai": {"store": False}}},
}
TUNED = {
    "agents-sdk": {"reasoning": {"effort": "low"}, "verbosity": "low", "max_tokens": 50},
    "langchain": {"reasoning": {"effort": "low"}, "verbosity": "low", "max_tokens": 50},
    "vercel": {"maxOutputTokens": 50, "providerOptions": {"openai": {"textVerbosity": "low"}}},
}


@pytest.fixture(params=[(c, s) for c in CLIENTS for s in ("whole", "streamed")], ids="-".join)
def chat(request, new_chat, server):
    client, how = request.param
    return new_chat(server, client, stream=how == "streamed")


def note(chat, model, text):
    prompt = model.script(say("On it.", Call("add_note", {"text": text})), f"Noted {text}.")
    assert chat.say(prompt).endswith(f"Noted {text}.")
    return prompt


def finds(chat, model):
    """The earlier prompts and the notes that the chat's next turn has."""
    chat.say(prompt := model.script(Call("list_notes")))
    return model.prompts_seen(prompt)[:-1], json.loads(model.saw(prompt)[-1][1])


def test_a_chat_keeps_its_tool_state_and_adds_no_history_twice(chat, model):
    chat.system = "Rhyme."
    first, second = note(chat, model, "a"), note(chat, model, "b")
    assert chat.tokens == 30
    assert [text for _, text in model.saw(second)] == [
        *(first, "On it.", "Saved.", "Noted a."),
        *(second, "On it.", "Saved."),
    ]
    assert " ".join(model.asked(second)[-1].texts("system")).count("Rhyme.") == 1
    assert finds(chat, model) == ([first, second], ["a", "b"])


def test_an_edit_branches_and_both_branches_go_on(chat, model):
    root = note(chat, model, "root")
    edited = chat.fork()
    left, right = note(chat, model, "left"), note(edited, model, "right")
    assert finds(chat, model) == ([root, left], ["root", "left"])
    assert finds(edited, model) == ([root, right], ["root", "right"])


def test_another_user_who_has_the_history_gets_nothing_of_the_session(chat, model):
    model.script(Call("add_note", {"text": "a"}), "A secret.", prompt=(first := model.script()))
    chat.say(first)
    assert finds(chat.fork(user="ben"), model)[1] == []
    if chat.client == "vercel":  # which sent only a reference to the reply
        assert "A secret." not in json.dumps(model.questions[-1].body)


def test_a_tool_of_the_clients_own(chat, model):
    chat.tool = True
    picks = [Call("pick_colour", {"hint": hint}) for hint in "xyz"]
    first = model.script([Call("add_note", {"text": "a"}), *picks[:2]], picks[2], "Red it is.")
    assert (chat.say(first), sorted(chat.ran)) == ("Red it is.", ["x", "y", "z"])
    results = sorted(text for role, text in model.saw(first) if role == "tool")
    assert results == ["Saved.", "red", "red", "red"]
    assert finds(chat, model) == ([first], ["a"])


def test_a_tool_of_the_clients_own_with_nothing_stored(chat, model, server):
    chat = chat.fork(tool=True, options=UNSTORED[chat.client])
    before = server.http.get("/sessions").json()
    first = model.script(Call("pick_colour", {"hint": "warm"}))
    assert chat.say(first).startswith(f"re: {first}")
    assert (model.saw(first)[-1], chat.ran) == (("tool", "red"), ["warm"])
    chat.say(second := model.script())
    assert model.prompts_seen(second) == [first, second]
    assert ("tool", "red") in model.saw(second)
    assert server.http.get("/sessions").json() == before


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval(chat, model, effect, approve):
    chat.approve = approve
    first, second = (
        note(chat, model, "a"),
        model.script(Call("spend", {"path": str(effect)}), "Over."),
    )
    assert (chat.say(second), runs(effect)) == ("Over.", approve)
    assert finds(chat, model) == ([first, second], ["a"])


def test_an_image_stays_in_view(chat, model):
    url = "data:image/png;base64," + upload("a.png", png())["data"]
    chat.say(model.script(), url)
    chat.say(second := model.script())
    assert json.dumps(model.asked(second)[-1].body).count(url) == 1


def test_sampling_and_reasoning_settings(chat, model):
    chat.options = TUNED[chat.client] | {"temperature": 0.2}
    assert chat.say(model.script("Fine.")) == "Fine."


def test_a_failure_is_an_error_and_runs_nothing_twice(chat, model, effect):
    first = note(chat, model, "a")
    with pytest.raises(ClientError, match="HTTP 400"):
        chat.say(model.script(Call("touch", {"path": str(effect)}), Fail()))
    assert runs(effect) == 1
    assert finds(chat, model) == ([first], ["a"])
