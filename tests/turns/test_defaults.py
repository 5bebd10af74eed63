"""What a turn does with nothing set: what it holds back, and how many model calls it may make."""

import logging

import pytest

from app.server import Caller, GuardrailError
from app.server.adapters.contract import Outcome
from app.server.core.errors import ApiError
from app.server.core.events import Prompt, ToolCall
from app.server.turns.values import TurnRequest
from tests.harness.texts import mentions
from tests.turns.in_process import make_server


class Agent:
    framework = "scripted"

    def __init__(self, act, filters):
        self._act, self.filters = act, filters

    def check_input(self, prompt):
        pass

    async def run(self, run):
        return self._act(run) or Outcome([])


def start(act, filters=(), background=False, server=None, **settings):
    server = server or make_server(**settings)
    server.agent.adapter = Agent(act, filters)
    return server.turns.start(Caller("ana"), "s", "-", TurnRequest(Prompt.of("Go.")), background)


def trip(run):
    call = run.tool_calls.before(ToolCall("1", "look", {"account": "4417"}))
    run.reply.say("It is 4417.")
    run.reply.call(call)
    run.reply.result("1", "4417")
    raise GuardrailError


@pytest.mark.parametrize(
    ("filters", "settings", "is_held"),
    [
        ((), {}, False),
        (["a guardrail"], {}, True),
        (["a guardrail"], {"stream_text": "checked"}, True),
        (["a guardrail"], {"stream_text": "live"}, False),
    ],
)
async def test_a_reply_is_held_if_anything_may_refuse_it(filters, settings, is_held):
    turn = start(trip, filters, **settings)
    with pytest.raises(GuardrailError):
        await turn.result()
    assert [call["tool"] for call in turn.error.tool_calls] == ["look"]
    assert (not mentions(repr(turn.feed.events), "4417")) == is_held
    assert (not mentions(repr(turn.error.tool_calls), "4417")) == is_held


async def test_the_log_says_once_what_makes_it_hold(caplog):
    server = make_server()
    with caplog.at_level(logging.INFO, "app"):
        for _ in range(2):
            await start(lambda run: run.hold(["the hook Redact"]), server=server).result()
    assert caplog.text.count("the hook Redact") == 1


@pytest.mark.parametrize(("output", "text"), [("Paid.", "Paid."), ({"ok": True}, '{"ok": true}')])
async def test_an_answer_that_was_never_said_is_the_replys_text(output, text):
    record = await start(lambda run: Outcome([], output=output)).result()
    assert (record.text, record.output or record.text) == (text, output)


@pytest.mark.parametrize(
    ("background", "settings", "limit"),
    [
        (False, {}, 100),
        (True, {}, 1000),
        (True, {"max_model_calls": 7}, 7),
        (True, {"max_model_calls": 7, "background_max_model_calls": 9}, 9),
        (False, {"background_max_model_calls": 9}, 100),
    ],
)
async def test_the_limit_on_model_calls(background, settings, limit):
    made = []

    def loop(run):
        while True:
            run.model_call("agent", helper=False)
            made.append(True)

    with pytest.raises(ApiError, match=f"more than {limit} model calls"):
        await start(loop, background=background, **settings).result()
    assert len(made) == limit
