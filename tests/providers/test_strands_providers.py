"""What Strands does with one provider only, through that provider's own client and format."""

import json

import pytest

from tests.harness import new_id, render, usage_of
from tests.harness.faults import Blocked, Reply
from tests.harness.wires.bedrock import GUARDRAIL_TEXT

GUARDED = 'BedrockModel(guardrail_id="g", guardrail_version="1", guardrail_redact_output=True, '
SUMMARISING = """
from strands.hooks import BeforeModelCallEvent

async def summarise(event: BeforeModelCallEvent):
    await event.agent.model.summarize(event.agent.messages)

def build_agent() -> Agent:
    return Agent(get_model(), hooks=[summarise])

def unused():"""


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


@pytest.mark.parametrize("provider", ["anthropic"])
def test_a_summary_that_anthropic_is_asked_for_counts(provider, model, serve):
    project = render("strands", provider=provider)
    project = project.edited("app/agent.py", "def build_agent() -> Agent:", SUMMARISING)
    reply = serve(project, AGENT_MODEL="claude-sonnet-5-5").ask("Hello", new_id())
    assert "compaction" in model.questions[0].body
    assert reply["usage"] == usage_of(len(model.questions))
