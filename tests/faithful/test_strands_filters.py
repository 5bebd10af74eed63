"""No client gets what a Strands agent's filters remove, and an agent with none streams live."""

import json
import subprocess

import pytest

from tests.faithful import Approve, Call, on
from tests.harness import Fail, Gate, error_code, new_id, render, say
from tests.harness.projects import project_environment
from tests.harness.texts import mentions

pytestmark = on("strands")
NUMBER = "4417-2290-8831"
JUDGE_EACH = """
import json
from app.agent import HELD, LIVE
from app.server.adapters.contract import Setup
from app.server.project import adapter

judge = lambda group: {k: adapter(build, Setup(memory=1)).filters for k, build in group.items()}
print(json.dumps([judge(LIVE), judge(HELD)]))
"""


def start(site, kind):
    return site.chat("filters", session=f"{kind}-{new_id()}")


def is_clean(chat, *shown):
    return not mentions(json.dumps([shown, chat.transcript()]), "4417")


def test_what_holds_a_reply(framework):
    project = render(framework, "sqlite").with_agent("judged")
    keys = dict.fromkeys(("OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "unused")
    variables = project_environment(
        OPENAI_BASE_URL="http://127.0.0.1:1", AWS_EC2_METADATA_DISABLED="true", **keys
    )
    command = [project.python, "-c", JUDGE_EACH]
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    live, held = json.loads(done.stdout)
    assert {name: found for name, found in live.items() if found} == {}
    assert {word: found for word, found in held.items() if word not in str(found)} == {}


def test_an_agent_with_a_gate_alone_speaks_before_its_turn_ends(site):
    chat, gate = start(site, "plain"), Gate()
    site.model.cue([say("Looking.", Call("lookup")), gate, "Found."])
    body = {"prompt": "Which?", "session_id": chat.session, "stream": True}
    headers = {"Authorization": f"Bearer key-of-{chat.user}"}
    with site.server.http.stream(
        "POST", "/filters/invocations", json=body, headers=headers
    ) as sent:
        lines = sent.iter_lines()
        assert any("Looking" in line for line in lines)
        assert any("Nearly there" in line for line in lines)
        gate.open()
        assert any("Found." in line for line in lines)


@pytest.mark.parametrize("kind", ["message", "end", "added", "member"])
def test_text_arguments_and_results_across_a_pause(site, kind):
    chat = start(site, kind)
    first = say(f"First {NUMBER}.", Call("lookup", {"hint": NUMBER}))
    second = say(f"Then {NUMBER}.", Call("lookup"), Call("pay"))
    paused = chat.stream("Pay", first, second)
    assert [pause["tool"] for pause in chat.pauses] == ["pay"]
    assert is_clean(chat, paused)
    done = chat.stream(Approve(f"Last {NUMBER}."))
    assert is_clean(chat, done)
    said = "".join(frame for frame in paused + done if isinstance(frame, str))
    assert said == "First [hidden].Then [hidden].Last [hidden]."
    results = [m["content"] for m in chat.transcript()["messages"] if m["role"] == "tool"]
    assert sorted(results) == ["Account [hidden]", "Account [hidden]", "Paid from [hidden]"]


@pytest.mark.parametrize(("kind", "shown"), [("intervention", "From [hidden]."), ("end", "")])
def test_text_is_shown_at_a_pause_once_it_is_filtered(site, kind, shown):
    assert start(site, kind).ask("Pay", say(f"From {NUMBER}.", Call("pay")))["result"] == shown


def test_a_question_does_not_bring_out_what_a_late_filter_has_yet_to_see(site):
    site.server.project.skip_before("strands-agents", "1.70")  # an interrupt before a model call
    chat = start(site, "asking")
    assert is_clean(chat, chat.stream("Which?", say(f"From {NUMBER}.", Call("lookup"))))
    assert is_clean(chat, chat.stream(Approve("Found.")))
    assert chat.reply["result"] == "From [hidden].Found."


@pytest.mark.parametrize("kind", ["subclass", "node", "intervention", "pieces"])
def test_an_answer_and_its_output(site, kind):
    chat = start(site, kind)
    frames = chat.stream("Which?", f"It is {NUMBER}.")
    assert is_clean(chat, frames)
    assert chat.reply["result"] == chat.reply["output"]
    assert chat.reply["result"] in ("It is [hidden].", "It is ####-####-####.")


def test_a_subclass_that_hides_only_a_calls_arguments(site):
    chat = start(site, "arguments")
    reply = chat.ask("Which?", Call("lookup", {"hint": NUMBER}), "Found.")
    assert reply["tool_calls"][0]["arguments"] == {"hint": "[hidden]"}


def test_a_failed_resume(site):
    chat = start(site, "end")
    chat.ask("Pay", say(f"From {NUMBER}.", Call("pay")))
    assert is_clean(chat, chat.stream(Approve(Fail(401, "Bad key"))))
    assert is_clean(chat, chat.stream("Did it work?", "Yes."))
    assert "Paid from" in chat.questions[0].texts("tool")[0]


def test_a_delegate_does_not_speak_past_its_parents_filter(site):
    chat, steps = start(site, "delegate"), [say(NUMBER, Call("lookup")), f"It is {NUMBER}."]
    assert is_clean(chat, chat.stream("Which?", Call("helper", {"input": "?"}), *steps))
    assert chat.reply["result"] == "It is [hidden]."


def test_a_helpers_approved_call_does_not_answer_past_it(site):
    chat = start(site, "parent")
    chat.ask("Pay", Call("helper", {"input": "Pay"}), Call("pay"))
    assert is_clean(chat, chat.stream(Approve(f"Paid from {NUMBER}", "Done.")))
    assert chat.reply["result"] == "Done."


def test_a_filtered_helpers_pieces_are_not_progress(site):
    chat = start(site, "relay")
    assert is_clean(chat, chat.stream("Go", Call("relay", {"text": "?"}), f"{NUMBER} it is", "Ok"))


@pytest.mark.parametrize(
    ("kind", "steps"),
    [("result", [Call("lookup")]), ("helper", [Call("helper", {"input": "?"}), NUMBER])],
)
def test_a_guardrail_within_a_tool_call_refuses_the_turn(site, kind, steps):
    response = start(site, kind).post("Which?", *steps, "Never said.")
    assert error_code(response) == (422, "guardrail_tripped")
    assert NUMBER not in response.text


def test_a_hook_does_not_change_approved_arguments_again(site):
    chat = start(site, "double")
    [pause] = chat.ask("Pay", Call("pay", {"amount": 5}))["approvals"]
    chat.answer(Approve("Paid."))
    assert chat.runs == [["pay", pause["arguments"]]] == [["pay", {"amount": 10}]]
