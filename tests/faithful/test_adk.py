"""What the server does for ADK agents that the bare framework cannot show."""

import json

import pytest

from tests.faithful import Answers, Approve, Call, Delay, Deny, Respond, To, on
from tests.harness import error_code

pytestmark = on("adk")
TRIP = ["flight", "hotel", "car"]


def results(chat):
    return [call["result"] for call in chat.reply["tool_calls"]]


def told(chat):
    """The results in the model's last request."""
    return " ".join(chat.questions[-1].texts("tool"))


def of_type(kind, frames):
    return [frame for frame in frames if isinstance(frame, dict) and frame.get("type") == kind]


def book(item):
    return Call("book", {"item": item})


def delegate(*items):
    return [Call(item, {"request": f"Book the {item}"}) for item in items]


def test_parallel_helpers_ask_together_and_each_tool_runs_once(site):
    chat = site.chat("parallel_approval")
    asks = [To(item.upper(), Delay(0.2 * n), book(item)) for n, item in enumerate(TRIP)]
    chat.ask("Book my trip", [*delegate(*TRIP), Call("notify", {"text": "Hi"})], *asks)
    assert sorted(pause["arguments"]["item"] for pause in chat.pauses) == sorted(TRIP)
    assert chat.runs == [["notify", {"text": "Hi"}]]
    decisions = {"flight": Approve(), "hotel": Approve(arguments={"item": "inn"}), "car": Deny()}
    ends = [To(item.upper(), f"{item} ended") for item in TRIP]
    assert chat.answer(Answers(decisions, *ends, To("LEAD", "All set.")))["result"] == "All set."
    assert sorted(arguments["item"] for _, arguments in chat.runs) == ["flight", "inn"]
    assert {"Booked the flight.", "Booked the inn."} < set(results(chat))
    assert all(text in told(chat) for text in ("flight ended", "hotel ended", "car ended", "Sent."))


def test_an_approved_call_keeps_its_result_when_a_sibling_pauses_meanwhile(site):
    chat = site.chat("parallel_approval")
    ask = Call("adk_request_input", {"message": "Which hotel?"})
    chat.ask("Go", delegate("flight", "hotel"), To("FLIGHT", book("flight")), To("HOTEL", ask))
    decisions = {"flight": Approve(), "Which hotel?": Respond("Ritz")}
    chat.answer(Answers(decisions, To("FLIGHT", "Flying."), To("HOTEL", book("Ritz"))))
    assert (chat.runs, len(chat.pauses)) == ([["book", {"item": "flight"}]], 1)
    assert {"Booked the flight.", "Flying.", "Ritz"} <= set(results(chat))
    chat.answer(Approve(To("HOTEL", "Staying."), To("LEAD", "All set.")))
    assert (chat.runs, chat.reply["result"]) == ([["book", {"item": "Ritz"}]], "All set.")
    assert "Flying." in told(chat)
    assert "Staying." in told(chat)


def test_a_gated_call_beside_a_helper_that_pauses(site):
    chat, booked = site.chat("parallel_approval"), []
    chat.ask("Go", [*delegate("car"), book("tour")], To("CAR", book("car")))
    for _ in range(2):
        chat.answer(Approve(To("CAR", "Driving."), To("LEAD", "All set.")))
        booked += [arguments["item"] for _, arguments in chat.runs]
    assert (booked, chat.reply["result"]) == (["car", "tour"], "All set.")
    assert "Driving." in told(chat)
    assert "Booked the tour." in told(chat)


@pytest.mark.parametrize(
    ("tool", "asked", "edited"),
    [
        ("refund", {"amount": 500}, {"amount": 50}),
        ("credit", {"amount": 500}, {"amount": 50}),
        ("erase", {"path": "/"}, {"path": "/old"}),
    ],
)
def test_an_approver_edits_a_call_and_denies_another_with_a_reason(site, tool, asked, edited):
    chat = site.chat("review")
    chat.ask("Do it", Call(tool, asked))
    assert (chat.runs, chat.pauses[0]["kind"]) == ([], "approval")
    chat.answer(Approve("Done.", arguments=edited))
    assert chat.runs == [[tool, edited]]
    assert chat.reply["tool_calls"][0]["arguments"] == edited
    chat.ask("Again", Call(tool, asked))
    chat.answer(Deny("I may not.", reason="Over the daily limit"))
    assert chat.runs == []
    assert "Over the daily limit" in told(chat)
    assert results(chat) == ["The user denied this tool call. Their reason: Over the daily limit"]
    seen = [call.arguments for message in chat.questions[-1].messages for call in message.calls]
    assert seen == [edited, asked]


@pytest.mark.parametrize("arguments", [{"amount": "lots"}, {"amount": 1, "amuont": 2}])
def test_edited_arguments_must_fit_the_tool(site, arguments):
    chat = site.chat("review")
    chat.ask("Refund", Call("refund", {"amount": 500}))
    assert error_code(chat.post(Approve(arguments=arguments))) == (400, "invalid_request")
    chat.answer(Approve(Call("credit", {"amount": 5})))
    assert chat.runs == [["refund", {"amount": 500}]]
    chat.answer(Approve("It failed.", arguments=arguments))
    assert chat.runs == []
    assert "do not fit" in told(chat)


def test_only_a_tool_error_reaches_the_model(site):
    chat = site.chat("review")
    calls = [Call("find_order", {"order_id": number}) for number in ("17", "A-17")]
    chat.ask("Where is it?", [*calls, Call("no_such_tool")], "I cannot tell.")
    assert "Order ids start with A-." in told(chat)
    assert "no tool with that name" in told(chat)
    assert "swordfish" not in told(chat) + json.dumps(chat.reply)


@pytest.mark.parametrize(
    ("said", "secret", "left"),
    [
        ("Your account is 4417-2290-8831.", "4417", "Your account is [hidden]."),
        ("Write to bo@bank.example today.", "bo@", "Write to [email] today."),
        ("Bluebird is new.", "Bluebird", "[project] is new."),
        ("Here is some gossip.", "gossip", ""),
    ],
)
def test_filters_reach_the_stream_the_result_and_the_transcript(site, said, secret, left):
    live, held = site.chat("redaction_live"), site.chat("redaction")
    assert [frame["text"] for frame in of_type("replace", live.stream("Hi", said))] == [left]
    assert secret not in json.dumps(held.stream("Hi", said))
    for chat in (live, held):
        assert (chat.reply["result"], chat.reply["output"]) == (left, left)
        assert chat.reply["usage"]["input_tokens"] == 10
        assert secret not in json.dumps(chat.transcript())


def test_a_filtered_result_is_the_one_that_is_shown(site):
    chat = site.chat("redaction")
    chat.ask("Hi", Call("find_account", {"name": "ana"}))
    chat.answer(Approve("Found."))
    assert results(chat) == ['{"owner": "Ana", "pin": "[hidden]"}']


def test_a_pipeline_names_its_speakers(site):
    chat = site.chat("custom_flow")
    frames = chat.stream("A story", "It sank.", "sad", "It floated.")
    names = [frame["name"] for frame in of_type("speaker", frames)]
    assert names == ["teller", "judge", "teller"]
    assert chat.reply["result"] == "It sank.\n\nsad\n\nIt floated."


@pytest.mark.parametrize(
    "steps",
    [
        [Call("translator", {"request": "cat"}), "chat"],
        [Call("digest", {"request": "A long text"}), "Short"],
        [Call("download", {"url": "page"})],
    ],
)
def test_a_helpers_words_are_not_part_of_the_reply(site, steps):
    chat = site.chat("helpers")
    frames = chat.stream("Go", *steps, "Done.")
    assert chat.reply["result"] == "Done."
    assert of_type("speaker", frames) == of_type("replace", frames) == []


def test_a_helper_without_plugins_is_metered_and_its_errors_are_hidden(site):
    chat = site.chat("helpers")
    reply = chat.ask("A poem", Call("poet", {"request": "On rain"}), Call("explode"), "Drip.")
    assert (reply["result"], reply["usage"]["input_tokens"]) == ("Drip.", 30)
    assert "failed with ConnectionError" in told(chat)
    assert chat.runs == [["audit", {"agent": "clerk"}]]


def test_a_summary_counts_towards_usage(site):
    chat = site.chat("compaction")
    assert [chat.ask(text)["usage"]["input_tokens"] for text in ("One", "Two")] == [10, 20]


def test_a_workflows_questions_and_its_gated_step(site):
    chat = site.chat("human_input")
    [pause] = chat.ask("Book a trip")["approvals"]
    assert (pause["kind"], pause["question"]) == ("question", "Which city?")
    assert pause["tool"] == "interrupt"
    [pause] = chat.answer(Respond("Porto", "See the river."))["approvals"]
    assert pause["question"]["payload"] == {"plan": "See the river."}
    [again] = chat.answer(Respond({"nights": "some"}))["approvals"]
    assert again["question"] == pause["question"]
    assert "does not fit" in results(chat)[0]
    chat.answer(Respond({"nights": 9}))
    assert error_code(chat.post(Approve(arguments={"days": 1}))) == (400, "invalid_request")
    assert chat.answer(Approve(arguments={"nights": 3}))["output"] == {"reserved": 3}
    assert (chat.runs, results(chat)[-1]) == ([["reserve", {"nights": 3}]], '{"reserved": 3}')


def test_a_workflows_step_and_question_can_be_declined(site):
    chat = site.chat("human_input")
    chat.ask("Book a trip")
    chat.answer(Respond("Porto", "See the river."))
    assert error_code(chat.post(Deny())) == (409, "cancelled")
    chat.ask("Start again")
    chat.answer(Respond("Rome", "See the ruins."))
    chat.answer(Respond({"nights": 9}))
    assert "Too dear" in chat.answer(Deny(reason="Too dear"))["output"]["error"]
    assert chat.runs == []


def test_a_tools_question_can_be_declined_or_left_as_proposed(site):
    chat = site.chat("asking")
    chat.ask("A break", Call("get_user_choice", {"options": ["paid", "unpaid"]}))
    assert chat.pauses[0]["question"] == {"options": ["paid", "unpaid"]}
    chat.answer(Deny(Call("time_off", {"days": 10}), reason="Neither"))
    assert "Neither" in told(chat)
    assert chat.pauses[0]["question"] == {"message": "How many?", "payload": {"days": 10}}
    chat.answer(Approve("Ten days."))
    assert chat.runs == [["time_off", {"days": 10}]]


def test_a_workflows_function_never_runs_on_arguments_that_were_edited_away(site):
    chat = site.chat("gated_function")
    chat.ask("Tea")
    refused = chat.post(Approve(arguments={"node_input": 1}))
    assert error_code(refused) == (400, "invalid_request")
    assert "takes no changed arguments" in refused.text
    chat.answer(Approve())
    assert chat.runs == [["charge", {"amount": 3}]]
    chat.answer(Approve(arguments={"node_input": "work"}))
    assert chat.runs == []
    charged, shipped = results(chat)
    assert (charged, "rejected" in shipped) == ('{"charged": 3}', True)


@pytest.mark.parametrize(
    "place", ["groups", "in_workflow", "below_node", "below_step", "below_task"]
)
def test_a_group_goes_on_after_each_pause_wherever_it_is(site, place):
    chat, paid, asked = site.chat(f"nested_{place}"), [], []
    steps = [
        To("<boss>", Call("front", {"request": "Run it"})),
        To("<front>", Call("transfer_to_agent", {"agent_name": "steps"})),
    ]
    for payer in "bddf":
        turn = [To(f"<{payer}>", *["Paid."] * (paid[-1:] == [payer]), Call("pay", {"who": payer}))]
        chat.answer(Approve(*turn)) if paid else chat.ask("Go", *steps, *turn)
        assert chat.runs == [["pay", {"who": who}] for who in paid[-1:]]
        asked += chat.questions
        paid.append(payer)
    assert chat.answer(Approve())["status"] == "completed"
    assert chat.runs == [["pay", {"who": "f"}]]
    systems = (question.texts("system")[0] for question in [*asked, *chat.questions])
    assert "".join(sorted(text[1] for text in systems if text[2] == ">")) == "abbccddddeffz"


def test_a_gated_call_that_shares_its_id_with_another(site):
    chat = site.chat("review")
    calls = [Call("refund", {"amount": amount}, id="same") for amount in (5, 500)]
    [pause] = chat.ask("Both", calls)["approvals"]
    assert (pause["arguments"], chat.runs) == ({"amount": 500}, [["refund", {"amount": 5}]])
    chat.answer(Deny("Only one."))
    assert chat.runs == []
    assert "Refunded 5." in told(chat)
    assert "denied" in told(chat)
