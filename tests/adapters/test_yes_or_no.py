"""What the chat page and `agent chat` send for Yes and No reaches the tool that asked."""

import pytest

from tests.harness import Call, new_id, render


@pytest.mark.parametrize("framework", ["strands", "adk"])
def test_a_tool_gets_true_or_false(serve, model, framework):
    server = serve(render(framework).with_agent("wrapping"))
    for said, told in (({"approved": True}, "wrap=True"), ({"answer": False}, "wrap=False")):
        prompt, session = model.script(Call("wrap"), "Done."), new_id()
        [asked] = server.ask(prompt, session)["approvals"]
        assert (asked["kind"], asked["tool"]) == ("question", "wrap")
        server.ask(None, session, approvals=[{"id": asked["id"], **said}])
        assert told in model.saw(prompt)[-1][1]
