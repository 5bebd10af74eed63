"""A Bedrock guardrail on a Strands agent, through boto3 and Bedrock's own event stream."""

import json

import pytest

from tests.harness import new_id, render
from tests.harness.faults import Blocked, Reply
from tests.harness.wires.bedrock import GUARDRAIL_TEXT

GUARDED = 'BedrockModel(guardrail_id="g", guardrail_version="1", guardrail_redact_output=True, '


@pytest.mark.parametrize("provider", ["bedrock"])
def test_what_a_guardrail_stops_reaches_no_client_and_no_later_request(provider, model, serve):
    project = render("strands", provider=provider).edited("app/model.py", "BedrockModel(", GUARDED)
    server, session = serve(project), new_id()
    server.ask(first := model.script("Fine."), session)
    assert model.asked(first)[0].body["guardrailConfig"]["guardrailIdentifier"] == "g"
    leaky = model.script(Reply("The card is 4417.", finish="guardrail"))
    frames = server.stream(leaky, session)
    assert "4417." not in json.dumps([frames, server.session(session).json()])
    assert frames[-1]["result"] == "[Assistant output redacted.]"
    reply = server.ask(blocked := model.script(Blocked()), session)
    assert reply["result"] == "[Assistant output redacted.]"
    last = model.script("Still here.")
    assert server.ask(last, session)["result"] == "Still here."
    sent = json.dumps(model.asked(last)[-1].body)
    assert first in sent
    assert not any(text in sent for text in ("4417.", blocked, GUARDRAIL_TEXT))
