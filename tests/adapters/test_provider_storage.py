"""With a Responses client whose storage the owner switched on, history still has one source."""

import pytest

from tests.harness import FRAMEWORKS, Call, Fail, new_id, render, say


@pytest.mark.parametrize("framework", [name for name in FRAMEWORKS if name != "autogen"])
def test_each_message_once_with_its_reasoning(serve, model, framework):
    server = serve(render(framework).with_agent("stored_responses"), AGENT_HISTORY_TURNS=3)
    session = new_id()
    first = model.script(say("", Call("add_note", {"text": "milk"}), signature="c2ln/+=="), "one")
    second, third, fourth = model.script("two"), model.script("three"), model.script()
    assert server.ask(first, session)["result"] == "one"
    assert server.post(model.script(Call("list_notes"), Fail()), session).status_code == 502
    server.ask(second, session)
    server.ask(third, session)
    assert [text for role, text in model.saw(third) if role != "tool"] == [
        *(first, "", "one"),
        *(second, "two", third),
    ]
    question = model.asked(third)[-1]
    assert question.body["store"] is True
    assert not question.body.get("previous_response_id")
    # ADK's Responses client never sends reasoning back, with or without this server.
    signatures = [] if framework == "adk" else ["c2ln/+=="]
    assert [m.signature for m in question.messages if m.signature] == signatures
    server.ask(fourth, session)
    assert model.prompts_seen(fourth) == [second, third, fourth]
    assert not any(message.signature for message in model.asked(fourth)[-1].messages)
