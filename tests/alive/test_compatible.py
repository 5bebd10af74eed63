"""Servers with a Chat Completions of their own, and endings that are neither whole nor broken."""

from tests.alive.mishaps import erase
from tests.alive.pairs import having, on
from tests.alive.stage import project_for, staged
from tests.harness import Call, Reply, new_id
from tests.harness.projects import scratch_folder
from tests.harness.wires import compatible

# How to find a reply's reasoning in a request, and what it must be.
REASONING = {
    "deepseek": (lambda sent: sent.get("reasoning_content"), compatible.thought_of),
    "openrouter": (lambda sent: sent.get("reasoning_details"), compatible.details_of),
    "gemini": (
        lambda sent: (sent.get("tool_calls") or [sent])[0].get("extra_content"),
        compatible.signature_of,
    ),
    "mistral": (lambda sent: (sent.get("content") or [None])[0], compatible.thinking_of),
}


def no_finish_reason(stage):
    chat = stage.chat(server="snowflake")
    reply = chat.ask(erase("old"), Call("draw"), "Done.")
    assert (reply["result"], reply["finish_reason"]) == ("Done.", "stop")
    assert (chat.runs(), reply["usage"]["input_tokens"]) == (["erase old"], 30)


def a_history_that_another_wrote(stage, server):
    chat = stage.chat()
    chat.note()
    chat.change(server=server)
    reply = chat.ask(Call("draw"), "144")
    assert (reply["result"], reply.get("warnings", [])) == ("144", [])
    chat.talk()
    assert chat.verdicts() == [None]
    assert [tool for tool, _, _ in chat.results_seen()] == ["add_note", "draw"]


def until_a_pause(chat):
    assert chat.ask("144")["result"] == "144"
    return chat.ask([erase("old"), Call("ring")], Call("spend", {"budget": "small"}), "Done.")


def reasoning_goes_back(chat, paused):
    assert chat.approve(paused)["result"] == "Done."
    assert sorted(chat.runs()) == ["erase old", "ring", "spend small"]
    assert chat.refusals() == [] or chat.rules.server == "mistral"  # whose dialect is learnt anew
    chat.talk()
    sent = [each for each in chat.requests()[-1].body["messages"] if each["role"] == "assistant"]
    find, right = REASONING[chat.rules.server]
    assert len(sent) == 4
    assert [find(each) for each in sent] == [right(each) for each in sent]


@on(having("openai"))
def test_compatible_servers(pair, subtests):
    """On a server of its own, which remembers each dialect until it is restarted."""
    with staged(
        pair, project_for(pair), AGENT_STORE_URL=f"sqlite:///{scratch_folder()}/s.db"
    ) as stage:
        with subtests.test("no finish reason"):
            no_finish_reason(stage)
        chats = [stage.chat(server=server) for server in REASONING]
        pauses = [until_a_pause(chat) for chat in chats]
        stage.server.restart()
        stage.server.http.headers["X-User"] = "ana-the-user"
        for chat, paused in zip(chats, pauses, strict=True):
            with subtests.test(f"{chat.rules.server}'s reasoning"):
                reasoning_goes_back(chat, paused)
        for server in ("mistral", "deepseek"):
            with subtests.test(f"{server}'s dialect"):
                a_history_that_another_wrote(stage, server)


@on(having("anthropic"))
def test_a_paused_reply_is_finished_or_said_to_be_unfinished(chat, pair):
    text = f"Searching for {new_id()}."
    reply = chat.ask(Reply(text, finish="pause"), " Found.")
    if pair.framework == "strands":
        assert (reply["result"], reply["finish_reason"]) == (f"{text} Found.", "stop")
        assert reply["usage"]["input_tokens"] == 20
    else:
        assert (reply["result"], reply["finish_reason"]) == (text, "length")
    chat.answers[chat.prompts[-1]] = text
    chat.goes_on()
