"""A refusal that no retry cures is named, to the caller and in the log, but never quoted."""

from tests.alive.pairs import PAIRS, having, on
from tests.harness import Fail, error_code, new_id, service
from tests.harness.files import pdf, received, upload

LABELS = {
    "anthropic": "type invalid_request_error",
    "bedrock": "code ValidationException",
    "gemini": "status INVALID_ARGUMENT",
}
# The errors of LiteLLM, and of Anthropic's client for Bedrock, have no such field.
UNLABELLED = {("openai-agents", name) for name in LABELS} | {
    ("adk", "bedrock"),
    ("autogen", "bedrock"),
}


@on(having("openai", "azure-openai"))
def test_a_model_that_takes_no_tools_on_chat_completions(chat):
    chat.note()
    chat.change(model="gpt-6-astra")
    response = chat.post()
    assert error_code(response) == (502, "turn_failed")
    for text in (response.json()["error"]["message"], chat.stage.server.log):
        assert "AGENT_OPENAI_API=responses" in text and "param reasoning_effort" in text
    assert len(chat.requests()) == 1
    chat.change(model=None)
    chat.goes_on()


@on(PAIRS)
def test_the_providers_own_name_for_it(chat, pair):
    response = chat.post(Fail(400, "It quotes the prompt.", "unsupported_value"))
    assert error_code(response) == (502, "turn_failed")
    for text in (response.json()["error"]["message"], chat.stage.server.log):
        assert "answered HTTP 400" in text and "It quotes" not in text
        if pair not in UNLABELLED:
            assert LABELS.get(pair.provider, "code unsupported_value") in text


@on(PAIRS)
def test_credit_that_is_used_up(chat):
    chat.note()
    response = chat.post(Fail(400, "Your credit balance is too low to access the Anthropic API."))
    assert error_code(response) == (502, "turn_failed")
    assert "credit is used up" in response.json()["error"]["message"]
    assert len(chat.requests()) == 1


@on(having("openai"))
def test_a_call_that_groq_cannot_parse_is_asked_for_again(chat):
    chat.note()
    response = chat.post(Fail(400, "Failed to call a function.", "tool_use_failed"))
    assert "kept writing a call" in response.json()["error"]["message"]
    first, *others = chat.requests()
    assert [question.body for question in others] == [first.body] * 2
    chat.goes_on()


@on(having("bedrock"))
def test_more_documents_than_bedrock_takes(chat, monkeypatch):
    def problem(question, rules):
        too_many = len(received(question)) > 5
        return "You can't include more than 5 documents in a request." if too_many else None

    def send(count):
        files = [upload(f"{new_id()}.pdf", pdf()) for _ in range(count)]
        return chat.stage.server.post("Read these.", chat.session, files=files)

    monkeypatch.setattr(service, "problem", problem)
    assert not send(5).json().get("warnings")
    assert send(1).json()["warnings"]
    assert len(received(chat.stage.model.questions[-1])) == 3
    assert error_code(send(6)) == (415, "unsupported_media_type")
    chat.talk()
