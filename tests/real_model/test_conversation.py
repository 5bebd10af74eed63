"""The main job, on a model that follows no script. What it says is never judged."""

from itertools import pairwise

from tests.harness import new_id

BEFORE = ["What is the capital of France?", "And of Italy?"]
AFTER = ["And of España?", "Which country came first?"]
TOOLS = {"add_note", "list_notes", "clear_notes", "whoami"}


def test_a_streamed_conversation_goes_on_across_a_restart(server, relay):
    session, history, calls, pieces = new_id(), [], [], []

    for turn, prompt in enumerate(BEFORE + AFTER, 1):
        if prompt == AFTER[0]:
            server.restart()
        *texts, done = server.stream(prompt, session)

        assert done["type"] == "done", f"{done}\n{server.log[-3000:]}"
        [call] = relay.take()
        assert call.request["stream"]
        assert {tool["function"]["name"] for tool in call.request["tools"]} == TOOLS
        assert call.messages == [*history, ("user", prompt)]
        assert "".join(texts) == done["result"] == call.text != ""
        assert (done["turn"], done["status"]) == (turn, "completed")
        usage = done["usage"]["input_tokens"], done["usage"]["output_tokens"]
        assert usage == (call.tokens.input, call.tokens.output)
        history += [("user", prompt), ("assistant", call.text)]
        calls.append(call.tokens)
        pieces.append(len(texts))

    assert max(pieces) > 1
    for earlier, later in pairwise(calls):
        # The model found all of the last call in its cache, so not a token of that had changed.
        assert earlier.input <= later.cached < later.input
    transcript = server.session(session).json()["messages"]
    assert [(message["role"], message["content"]) for message in transcript] == history
