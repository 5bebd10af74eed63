"""No client gets what a LangGraph agent's filters remove, and other agents stream live."""

import json

import pytest

from tests.faithful import Approve, Call, Respond, on
from tests.harness import Fail, Gate, say
from tests.harness.texts import mentions

pytestmark = on("langgraph")
NUMBER = "4417-2290-8831"


def streamed(chat, *turn):
    """The frames, once the number has been looked for in them and in the transcript."""
    frames = chat.stream(*turn)
    assert not mentions(
        json.dumps([frames, chat.request("GET", f"/sessions/{chat.session}").text]), "4417"
    )
    return frames


def calls_of(reply):
    return [(call["tool"], call["arguments"], call["result"]) for call in reply["tool_calls"]]


@pytest.mark.parametrize("agent", ["late_filter", "filter_node"])
def test_text_calls_and_results_go_out_as_a_later_filter_left_them(site, agent):
    chat = site.chat(agent)
    streamed(chat, "Mine?", say(f"Is it {NUMBER}?", Call("lookup", {"hint": NUMBER})), " Yes.")
    assert chat.reply["result"] == "Is it [hidden]? Yes."
    assert calls_of(chat.reply) == [("lookup", {"hint": "[hidden]"}, "Account [hidden]")]


@pytest.mark.parametrize("agent", ["late_filter", "filter_node"])
def test_what_came_before_an_approval_waits_for_the_filter(site, agent):
    chat = site.chat(agent)
    streamed(chat, "Pay", say(f"From {NUMBER}.", Call("lookup", {"hint": NUMBER}), Call("pay")))
    assert (chat.reply["result"], calls_of(chat.reply)) == ("", [])
    streamed(chat, Approve(say(f" Again {NUMBER}.", Call("pay"))))
    streamed(chat, Approve(" Done."))
    assert chat.reply["result"] == "From [hidden]. Again [hidden]. Done."
    assert ("lookup", {"hint": "[hidden]"}, "Account [hidden]") in calls_of(chat.reply)


def test_a_failed_resume_shows_nothing_that_the_filter_has_not_seen(site):
    chat = site.chat("late_filter")
    streamed(chat, "Pay", say(f"From {NUMBER}.", Call("pay")))
    assert "error" in streamed(chat, Approve(Fail()))[-1]
    streamed(chat, "Did it work?", "Yes.")
    assert chat.reply["result"] == "Yes."


def test_at_a_hooks_question_the_text_waits(site):
    chat = site.chat("late_filter")
    streamed(chat, "Mine?", f"{NUMBER}. Finally?")
    assert (chat.reply["result"], len(chat.pauses)) == ("", 1)
    streamed(chat, Respond("Yes"))
    assert chat.reply["result"] == "[hidden]. Finally?"
    chat = site.chat("late_filter")
    streamed(chat, "Mine?", say(f"{NUMBER}. Sure?", Call("lookup")))
    assert (chat.reply["result"], len(chat.pauses)) == ("", 1)
    streamed(chat, Respond("Yes", " Good."))
    assert chat.reply["result"] == "[hidden]. Sure? Good."


@pytest.mark.parametrize(
    "graph",
    [
        *("straight", "beside", "parallel", "nested", "blank", "asker"),
        *("review", "looping review", "asker after a loop", "unnamed ends", "before", "after"),
    ],
)
def test_at_a_question_or_a_breakpoint_the_text_waits_for_the_nodes(site, graph):
    chat = site.chat("filter_ahead")
    streamed(chat, graph, f"It is {NUMBER}.")
    assert (chat.reply["result"], len(chat.pauses)) == ("", 1)
    streamed(chat, Approve())
    assert chat.reply["result"] == "It is [hidden]."


def test_a_question_may_quote_the_text(site):
    chat = site.chat("filter_ahead")
    assert chat.ask("quoted", 'A "draft".')["result"] == ""
    assert "draft" in str(chat.pauses)
    assert chat.answer(Respond("Yes"))["result"] == 'A "draft".'
    chat.ask("quoting loop", "First.")
    chat.answer(Respond("More", "Second."))
    assert chat.pauses[0]["question"] == {"draft": "Second."}


@pytest.mark.parametrize(
    "graph", ["loop", "jumping", "nested loop", "loop with an exit", "loop with unnamed ends"]
)
def test_a_chat_that_loops_talks_once_each_node_has_run(site, graph):
    chat = site.chat("filter_ahead")
    assert chat.ask(graph, "First.")["result"] == "First."
    assert chat.answer(Respond("More", "Second."))["result"] == "Second."


def test_a_loop_that_no_edge_shows_talks_once_it_has_come_round(site):
    chat = site.chat("filter_ahead")
    assert chat.ask("loop by commands", "First.")["warnings"]
    assert chat.answer(Respond("More", "Second."))["result"] == "First.Second."
    assert chat.answer(Respond("More", "Third."))["result"] == "Third."


def test_a_loop_is_refused_once_it_has_come_round_with_a_node_yet_to_run(site):
    chat = site.chat("filter_ahead")
    streamed(chat, "loop with a last step", NUMBER)
    assert "AGENT_STREAM_TEXT=live" in str(streamed(chat, Respond("More", NUMBER))[-1])


def test_text_that_would_wait_for_ever_is_refused(site):
    frames = streamed(site.chat("filter_ahead"), "loop that filters late", NUMBER)
    assert "AGENT_STREAM_TEXT=live" in str(frames[-1])


def test_a_graph_that_never_ends_talks_when_nothing_is_held(site):
    chat = site.chat("filter_ahead_live")
    assert chat.ask("loop", "First.")["result"] == "First."
    assert chat.answer(Respond("More", "Second."))["result"] == "Second."


def test_a_guard_that_wipes_an_exchange_leaves_no_reply(site):
    chat = site.chat("late_filter")
    chat.ask("Hello", "Earlier.")
    streamed(chat, "Mine?", f"wipe {NUMBER}")
    assert chat.reply["result"] == ""


def test_text_that_reaches_no_message_is_shown_only_if_the_graph_kept_it(site):
    chat = site.chat("filter_node")
    assert chat.ask("elsewhere", "Fine.")["result"] == "Fine."
    assert "Add the answer to `messages`" in str(streamed(chat, "elsewhere", NUMBER)[-1])
    streamed(chat, "silent", NUMBER)
    assert chat.reply["result"] == ""


def test_a_structured_response_follows_its_filtered_text(site):
    chat = site.chat("filtered_object")
    assert chat.ask("Mine?", {"account": "none"})["output"] == {"account": "none", "kind": "debit"}
    streamed(chat, "Mine?", {"account": NUMBER})
    assert chat.reply["output"] == {"account": "[REDACTED_ACCOUNT]"}


@pytest.mark.parametrize("tool", ["delegate", "forward"])
def test_the_filter_of_a_helper_in_a_tool_is_heeded(site, tool):
    chat = site.chat("unforeseen")
    streamed(chat, "Pay", Call(tool), Call("lookup"), Call("pay"))
    streamed(chat, Approve("Paid.", "Done."))
    assert ("pay", {}, "Paid from [hidden]") in calls_of(chat.reply)


@pytest.mark.parametrize("agent", ["approval", "per_call", "swarm", "unforeseen"])
def test_an_agent_with_no_filter_streams_before_the_model_has_ended(site, agent):
    chat, gate = site.chat(agent), Gate()
    site.model.cue([say("First.", Call("teleport")), gate, "Second."])
    body, key = {"prompt": "Go", "stream": True}, {"Authorization": f"Bearer key-of-{chat.user}"}
    with site.server.http.stream("POST", f"/{agent}/invocations", json=body, headers=key) as reply:
        lines = reply.iter_lines()
        assert any("First" in line for line in lines)
        assert site.model.unused
        gate.open()
        assert any("Second" in line for line in lines)
