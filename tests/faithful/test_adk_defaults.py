"""ADK agents that would lose, repeat or leak something if the server only ran them."""

import json

from tests.conformance.test_results import check_results_stay_whole
from tests.faithful import Approve, Call, on
from tests.faithful.test_adk import results
from tests.harness import Fail, Model, error_code, new_id, render, say, wait_for
from tests.harness.scripted import scripted_model

pytestmark = on("adk")


def test_the_owners_code_gets_each_reply_once_while_its_pieces_stream(site):
    chat = site.chat("counting")
    for number in (1, 2):
        frames = chat.stream("Hi", "A reply in several pieces.")
        assert chat.reply["result"] == f"A reply in several pieces. (reply {number})"
        assert sorted(name for name, _ in chat.runs) == ["after_model", "on_event", "relay"]
        assert "".join(f for f in frames if isinstance(f, str)) == chat.reply["result"]


def test_text_before_a_pause_waits_for_a_step_that_may_refuse_it(site):
    chat = site.chat("checked_later")
    assert chat.ask("Go", say("Sending.", Call("send")))["result"] == ""
    assert chat.answer(Approve("Done."))["result"].startswith("Sending.")
    frames = chat.stream("Again", say("To 4417-2290-8831.", Call("send")))
    frames += chat.stream(Approve("Done."))
    assert "error" in frames[-1]
    assert "4417-" not in json.dumps([frames, chat.transcript()])


def test_a_gated_function_runs_on_what_was_approved(site):
    chat = site.chat("gated_payment")
    [pause] = chat.ask("5")["approvals"]
    assert pause["arguments"] == {"amount": 5, "node_input": {"bill": {"due": "2031-05-17"}}}
    chat.answer(Approve("Done."))
    assert chat.runs == [["pay", {"amount": 5}]]


def test_a_gated_function_is_not_retried(site):
    chat = site.chat("gated_payment")
    chat.ask("13")
    assert error_code(chat.post(Approve())) == (502, "turn_failed")
    assert chat.runs == [["pay", {"amount": 13}]]
    assert "not known whether" in json.dumps(chat.transcript())


def test_a_gated_function_that_ran_is_remembered(site):
    chat = site.chat("gated_payment")
    chat.ask("5")
    assert chat.post(Approve(Fail(400, "No."))).status_code == 502
    chat.ask("6")
    chat.answer(Approve("Done."))
    assert chat.runs == [["pay", {"amount": 6}]]
    assert "gave: Paid 5." in chat.questions[-1].texts("user")[0]


def test_a_session_goes_on_after_a_plugin_refused_an_approvers_arguments(site):
    chat = site.chat("stamped")
    chat.ask("Refund", Call("refund", {"amount": 500}))
    assert chat.post(Approve(arguments={"amount": 200})).status_code == 502
    assert chat.ask("Well?", "It was not paid.")["result"] == "It was not paid."


def test_a_call_that_transfers_beside_a_helper_that_pauses_runs_once(site):
    chat, visit = site.chat("last_words"), {"day": "2031-05-17"}
    chat.ask("Go", [Call("booker", {"request": "Book"}), Call("hand_over")], Call("book"))
    assert chat.runs == [["hand_over", {}]]
    assert chat.answer(Approve("It is booked.", visit))["output"] == visit
    assert chat.runs == [["book", {}]]
    assert "Ticket 8." in results(chat)


def test_a_tool_that_answers_in_the_models_place_gives_the_result(site):
    reply = site.chat("last_words").ask("How much?", Call("balance"))
    assert (reply["result"], reply["output"]) == ("You have 5.", "You have 5.")


def test_a_job_of_sixty_calls(site):
    chat = site.chat("long_job")
    assert (chat.ask("60")["output"], len(chat.questions)) == ("Finished.", 60)


def test_a_background_job_passes_adks_own_limit(site):
    chat = site.chat("long_job")
    body = {"prompt": "505", "session_id": chat.session, "background": True}
    assert chat.request("POST", "/invocations", json=body).status_code == 202
    wait_for(lambda: not chat.transcript()["running"], 300)
    assert chat.transcript()["messages"][-1]["content"].endswith("Finished.")


def test_results_stay_whole_on_geminis_format(framework, serve, tmp_path):
    model, project = Model(), render(framework, provider="gemini").with_agent("probe")
    with scripted_model(model, "gemini") as variables:
        check_results_stay_whole(serve(project, **variables), model, new_id(), tmp_path / "effect")
