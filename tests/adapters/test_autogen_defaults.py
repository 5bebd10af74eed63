"""With nothing set, AutoGen's agents leak nothing, share nothing and are not cut short."""

import json
import shutil
from functools import partial

import pytest

from tests.adapters.setups import Chat
from tests.conformance.steps import runs
from tests.harness import Call, Gate, error_code, new_id, render, say, wait_for
from tests.harness.projects import AGENTS
from tests.harness.texts import mentions

pytestmark = pytest.mark.xdist_group("adapter-autogen-defaults")
NUMBER = "4417-2290-8831"
ANA, BEN = ({"Authorization": f"Bearer key-of-{name}"} for name in ("ana", "ben"))


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("autogen", "sqlite").with_agent("guarded")
    for name in "filtering.py", "setups.py":
        shutil.copy(AGENTS / "autogen" / name, project.path / "app")
    keys = "ana:key-of-ana,ben:key-of-ben"
    server = serve_module(project, AGENT_AUTH="api-key", AGENT_API_KEYS=keys)
    server.http.headers.update(ANA)
    return server


class Watched(Chat):
    """Streams each turn, and checks all that the client could read."""

    def _send(self, prompt, **fields):
        body = {"prompt": prompt, "session_id": self.session, "stream": True, **fields}
        sent = self.server.http.post("/invocations", json=body).text
        frames = [json.loads(line[6:]) for line in sent.split("\n") if line.startswith("data: ")]
        assert not mentions(sent + self.server.session(self.session).text, "4417")
        assert '"replace"' not in sent
        self.sent, self.reply = sent, frames[-1]
        return self.reply


@pytest.fixture
def start(server, model):
    return partial(Chat, server, model)


@pytest.fixture
def watch(server, model):
    return partial(Watched, server, model)


@pytest.mark.parametrize("setup", ["redacting", "member", "with_calls"])
def test_text_and_results_are_what_a_wrapper_left(watch, setup):
    chat = watch(setup)
    reply = chat.ask(say(f"Seeking {NUMBER}. ", Call("lookup")), f"It is {NUMBER}.")
    assert reply["result"].startswith("Seeking [hidden].")
    assert (reply["output"], chat.results) == ("It is [hidden].", ["Account [hidden]"])


@pytest.mark.parametrize("setup", ["streaming", "member", "with_calls"])
def test_what_came_before_two_pauses_is_shown_once_it_is_filtered(watch, setup):
    chat, steps = watch(setup), [Call("lookup"), Call("pay"), Call("pay")]
    paused = chat.ask(*(say(f"Step {NUMBER}. ", call) for call in steps), f"End {NUMBER}.")
    assert (paused["status"], paused["result"], paused["tool_calls"]) == ("paused", "", [])
    assert chat.answer()["result"] == ""
    done = chat.answer()
    assert (done["result"].count("Step [hidden]."), done["output"]) == (3, "End [hidden].")
    told = [m["content"] for m in chat.server.session(chat.session).json()["messages"]]
    assert (told.count("Account [hidden]"), told.count("Paid from [hidden]")) == (1, 2)


@pytest.mark.parametrize("setup", ["at_the_end", "subclassed"])
def test_an_approved_result_that_a_filter_keeps_back_is_not_shown(watch, setup):
    chat = watch(setup)
    chat.ask(say(f"Paying {NUMBER}.", Call("pay")), f"Paid {NUMBER}.")
    assert chat.answer()["result"] == "Paid [hidden]."
    assert chat.question.texts("tool") == [f"Paid from {NUMBER}"]


def test_a_filter_inside_a_helper(watch, model):
    chat, task = watch("helper"), model.script(Call("pay"), f"Paid {NUMBER}.")
    chat.ask(Call("at_the_end", {"task": task}), "Done.")
    assert chat.answer()["result"] == "Done."


def test_a_filter_of_answers_leaves_no_way_round_it_for_words_beside_a_call(watch):
    chat = watch("of_answers")
    assert chat.ask(say(NUMBER, Call("nothing")), f"It is {NUMBER}.")["result"] == "It is [hidden]."


def test_a_model_client_as_a_filter_does_not_delay_what_it_has_seen(watch, server):
    assert watch("client").ask(say(f"From {NUMBER}.", Call("pay")))["result"] == "From [hidden]."
    assert server.log.count("the model client Scrubbing of scrubbed") == 1


@pytest.mark.parametrize("setup", ["streaming", "condition", "chooser"])
def test_a_guardrail_lets_nothing_out_even_after_a_pause(watch, setup):
    chat = watch(setup)
    assert chat.ask(say("Secret.", Call("pay")), f"A forbidden {NUMBER}.")["result"] == ""
    chat.answer()
    assert "guardrail_tripped" in chat.sent
    assert "Secret." not in chat.sent + chat.server.session(chat.session).text


@pytest.mark.parametrize(
    ("setup", "shown", "question"),
    [
        ("question", "[hidden]?", "[hidden]?"),
        ("inner_question", "", "Enter your response: "),
        ("judged_question", "", "Enter your response: "),
    ],
)
def test_a_question_quotes_only_filtered_text(watch, setup, shown, question):
    paused = watch(setup).ask(f"{NUMBER}?")
    assert (paused["result"], paused["approvals"][0]["question"]) == (shown, question)


@pytest.mark.parametrize("setup", ["single", "round_robin", "swarm", "graph", "society"])
def test_autogens_own_agents_and_teams_are_live(server, model, setup):
    gate = Gate()
    prompt = model.script(say("First words.", Call("nothing")), gate, "re: done")
    body = {"prompt": prompt, "stream": True, "context": {"setup": setup}}
    with server.http.stream("POST", "/invocations", json=body, timeout=20) as response:
        lines = response.iter_lines()
        assert any("First" in line for line in lines)
        gate.open()
        assert any("completed" in line for line in lines)


def use(server, model, user, tool, **arguments):
    return server.post(
        model.script(Call(tool, arguments)), None, user, context={"setup": "sharing"}
    )


@pytest.mark.parametrize("tool", ["by_context", "by_messages"])
def test_an_agent_at_module_level_is_the_turns_own_however_it_is_reached(server, model, tool):
    for user, text in (ANA, "walnuts"), (BEN, "pears"):
        assert use(server, model, user, tool, text=text).json()["tool_calls"][0]["result"] == text


def test_its_context_lasts_the_session_even_with_new_instructions(start, server):
    chat = start("sharing")
    for text in "one", "two":
        chat.ask(Call("by_context", {"text": text}))
    assert chat.results == ["one two"]
    server.restart(ROLE="Write less.")
    server.http.headers.update(ANA)
    chat.ask(Call("by_context", {"text": "three"}))
    assert chat.results == ["one two three"]


def test_a_memory_or_context_that_users_would_share_fails_the_turn(server, model):
    for _ in range(2):
        refused = use(server, model, ANA, "by_memory", text="walnuts")
        assert (refused.status_code, "extra `memory`" in refused.text) == (502, True)
        assert use(server, model, BEN, "read_memory").is_success
    assert use(server, model, ANA, "by_new_agent", text="plums").is_success
    assert "several users" in use(server, model, BEN, "by_new_agent", text="figs").text
    assert not model.asked("figs")


def test_teams_do_not_share_a_condition_or_its_age(start):
    chat = start("sharing")
    chat.ask(Call("two_teams"))
    assert (chat.results, start("timed").ask("In time.")["result"]) == (["[3, 3]"], "In time.")


@pytest.mark.parametrize(("approved", "speaker"), [(True, "billing"), (False, "desk")])
def test_a_handoff_waits_for_approval(start, approved, speaker):
    chat = start("gated_handoff")
    assert chat.ask(Call("transfer_to_billing"))["status"] == "paused"
    chat.answer(approved)
    assert chat.system == f"You are {speaker}."


def test_code_cannot_run_a_tool_that_needs_approval(server, tmp_path):
    response = server.post(str(tmp_path / "effect"), context={"setup": "direct"})
    assert (error_code(response), runs(tmp_path / "effect")) == ((502, "turn_failed"), 0)
    assert "needs approval" in response.text


def test_an_approval_covers_no_other_tool_that_its_code_runs(server, model, tmp_path):
    effect, context = tmp_path / "effect", {"setup": "nested_gate"}
    prompt = model.script(Call("look_first", {"path": str(effect)}))
    paused = server.post(prompt, context=context).json()
    answers = [{"id": paused["approvals"][0]["id"], "approved": True}]
    body = {"session_id": paused["session_id"], "approvals": answers, "context": context}
    response = server.http.post("/invocations", json=body)
    assert runs(effect) == 0
    assert error_code(response) == (502, "turn_failed")


def test_a_handoff_with_no_other_words_is_the_answer(start):
    assert start("silent_handoff").ask(Call("transfer_to_user"))["result"] == "Which bill?"


def test_the_model_reads_a_correction(start):
    chat = start("quick_start")
    chat.ask(Call("correct"))
    assert chat.question.texts("tool") == ["Error: Write the day as YYYY-MM-DD."]


def test_only_the_servers_limit_ends_a_job(start):
    chat = start("quick_start")
    assert chat.ask(*(Call("lookup") for _ in range(59)), "Done.")["result"] == "Done."
    endless = start("quick_start").post(*(Call("lookup") for _ in range(101)))
    assert error_code(endless) == (502, "model_call_limit")


def test_a_background_job_outlasts_the_default_limits(server, model):
    session = new_id()
    prompt = model.script(*(Call("lookup") for _ in range(104)), "Done.")
    server.post(prompt, session, background=True, context={"setup": "quick_start"})
    wait_for(lambda: "Done." in server.session(session).text, 120)


def test_the_error_of_an_mcp_workbenchs_connection_is_not_quoted(serve, model):
    start = "\ndependencies = ["
    project = render("autogen", "sqlite").with_agent("mcp_bench")
    server = serve(project.edited("pyproject.toml", start, f'{start}"mcp<2", '))
    [call] = server.ask(model.script(Call("die")))["tool_calls"]
    assert call["result"] == "Error: the tool failed with McpError."
