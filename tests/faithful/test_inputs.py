"""What a graph or workflow with no messages refuses, and what it shows."""

import json

import pytest

from tests.faithful import Approve, Ask, Respond, on
from tests.harness import error_code

TAKING_INPUT = ("langgraph", "maf", "adk")


def refusal(chat, turn):
    response = chat.post(turn)
    assert error_code(response) == (400, "invalid_request")
    assert not chat.questions
    return response.json()["error"]["message"]


@on()
def test_an_agent_that_takes_messages_refuses_input(site):
    assert "Send `prompt`" in refusal(site.chat("plain"), Ask({"topic": "cats"}))


@on(*TAKING_INPUT)
@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"item": "tea"}, "count: Field required"),
        ({"item": "tea", "count": "many"}, "count: Input should be a valid integer"),
        ({"item": "tea", "count": 1, "colour": "red"}, "colour: no such field"),
        ("Two teas, please", "takes no text. Send `input`, an object with its fields: item, count"),
    ],
)
def test_an_input_that_does_not_fit_is_refused(site, given, words):
    assert words in refusal(site.chat("input_fields"), Ask(given))


@on(*TAKING_INPUT)
def test_a_client_with_only_text_may_write_the_json(site):
    assert site.chat("input_fields").ask('{"item": "tea", "count": 1}')["approvals"]


@on("maf")
def test_a_workflow_of_text_refuses_input(site):
    assert "as `prompt`" in refusal(site.chat("input_text"), Ask({"topic": "cats"}))


@on("langgraph")
def test_a_prompt_is_not_put_into_a_field_that_is_only_a_guess(site):
    assert "account, question" in refusal(site.chat("input_unclear"), Ask("a2"))


@on("langgraph")
def test_only_the_output_schema_is_shown(site):
    chat = site.chat("input_fields")
    frames = chat.stream(Ask({"item": "tea", "count": 2}), "An internal remark.")
    assert "new values" in refusal(chat, Respond("Make it three"))
    reply = chat.answer(Approve())
    assert (reply["result"], reply["output"]) == ("2 tea in EUR", {"receipt": "2 tea in EUR"})
    assert "internal" not in json.dumps([frames, chat.transcript()])
