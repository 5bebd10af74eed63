"""An approved call has run and its turn has failed: each client's next message knows of it."""

import openai
import pytest

from tests.conformance.steps import answers, notes, runs, use
from tests.harness import Call, Fail, Gate, error_code, new_id, wait_for
from tests.protocols.chats import Chat
from tests.protocols.clients import decisions, refusal, respond, sdk
from tests.protocols.projects import ANA, SETTINGS

pytestmark = pytest.mark.xdist_group("protocols")
PICK = {"name": "pick", "description": "Pick one.", "parameters": {"type": "object"}}


def paying(model, effect, *then):
    return model.script(Call("spend", {"path": str(effect)}), *(then or [Fail()]))


def assert_known(model, prompt, effect):
    """By the latest model call."""
    seen = [(each.role, each.text) for each in model.questions[-1].messages[1:]]
    assert seen[:3] == [("user", prompt), ("assistant", ""), ("tool", "spent")]
    assert runs(effect) == 1


def test_on_ag_ui(server, model, thread, new_thread, effect):
    paused = thread.run(prompt := paying(model, effect))
    assert thread.attempt(resume=paused.answers()).error == "turn_failed"
    loaded = new_thread(server, thread.id)
    assert loaded.connect().last["outcome"] == {"type": "success"}
    assert [message.get("content") for message in loaded.messages][::2] == [prompt, "spent"]
    thread.run(model.script(), resume=paused.answers(None))
    assert_known(model, prompt, effect)


def test_when_a_page_passes_over_its_own_tool_afterwards(model, thread, effect):
    paused = thread.run(prompt := paying(model, effect, Call("pick")), tools=[PICK])
    waiting = thread.run(resume=paused.answers(), tools=[PICK])
    assert waiting.last["outcome"]["pendingToolCallIds"]
    thread.run(model.script(), tools=[PICK])
    assert_known(model, prompt, effect)


@pytest.mark.parametrize("link", ["parent", "conversation", "replay", "replay of the stream"])
def test_on_responses(server, model, effect, link):
    named = {"conversation": new_id()} if link == "conversation" else {}
    asked = {"role": "user", "content": (prompt := paying(model, effect))}
    paused = respond(server, [asked], **named)
    items = [asked, *paused.output, *decisions(paused)] if "replay" in link else decisions(paused)
    named |= {"previous_response_id": paused.id} if link == "parent" else {}
    streamed = []
    with pytest.raises(openai.APIError):
        for event in sdk(server).create(model="any", input=items, stream=True, **named):
            streamed += [event.item] if event.type == "response.output_item.done" else []
    assert [item.type for item in streamed] == ["mcp_call"]
    assert refusal(respond, server, items, **named)[1] == "approval_used"
    assert sdk(server).retrieve(paused.id) == paused
    history = {"replay": items, "replay of the stream": items + streamed}.get(link, [])
    respond(server, [*history, {"role": "user", "content": model.script()}], **named)
    assert_known(model, prompt, effect)


@pytest.mark.parametrize("named", [False, True])
def test_on_chat_completions(server, model, effect, named):
    chat = Chat(server, model, {"X-Chat-Id": new_id()} if named else None)
    chat.say(prompt := paying(model, effect))
    for code in ("turn_failed", "approval_used"):
        assert refusal(chat.say, "approve")[1] == code
        chat.messages.pop()
    chat.say(model.script())
    assert_known(model, prompt, effect)


def test_when_the_process_dies_in_the_next_model_call(server, serve, model):
    server, session = serve(server.project, AGENT_LEASE_SECONDS=1, **SETTINGS), new_id()
    server.http.headers.update(ANA)
    use(server, model, session, "add_note", text="milk")
    paused = server.ask(prompt := model.script(Call("clear_notes"), gate := Gate()), session)
    server.ask(model.script(), other := new_id())
    server.post_later(None, session, approvals=answers(paused))
    gate.wait()
    assert server.session(session).json()["messages"][-1]["role"] == "assistant"
    server.ask(model.script(), other)  # the store takes its writes in order
    server.restart()
    gate.open()
    wait_for(lambda: server.session(session, headers=ANA).json()["last_error"])
    assert server.session(session, headers=ANA).json()["messages"][-1]["content"] == "Cleared."
    again = server.post(None, session, ANA, approvals=answers(paused))
    assert error_code(again) == (409, "approval_used")
    assert notes(server, model, session, ANA) == []
    assert prompt in model.questions[-1].texts("user")
