"""Refusals over whole turns: the real lifecycle and store, around a chat that is one model call."""

import json
import secrets

import pytest

from app.server import Caller
from app.server.adapters.contract import ExternalTool, Outcome
from app.server.core.errors import ApiError
from app.server.core.events import Answers, Decision, Prompt, TextMessage, ToolCall
from app.server.core.settings import Settings
from app.server.extras.summaries.feature import SummariesFeature
from app.server.protocols.responses.notes import AsCalls, Step, note
from app.server.providers import remedies
from app.server.providers.exchange import Exchange
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.stores.memory.store import MemoryStore
from app.server.turns import prepare
from app.server.turns.values import TurnRequest
from app.server.web.server import Server
from app.server.window import window
from app.server.window.cuts import HOLD
from app.server.window.request import BLOCKED
from app.server.window.window import last_turns

OVERFLOW, FILTER = "The prompt is too long.", "It was flagged by our content filter."
TOO_MANY_TOOLS = [
    "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array "
    "with length 140 instead.",
    "'tools' : maximum number of items is 128",
    "At most 512 function declarations can be specified.",
    "Maximum tools limit reached. 250 tools have been provided but the maximum is 200.",
]


def reply(text="Yes.", finish="stop"):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"completion_tokens": len(text)}}


def refusal(status, words):
    return status, {"error": {"message": words}}


def taking(limit, otherwise):
    return lambda body: reply() if len(json.dumps(body["messages"])) <= limit else otherwise


class Chat:
    """The adapter, and the user. Its state is the messages so far."""

    framework, filters = "chat", ()

    def __init__(self, provider=lambda body: reply(), **settings):
        self.provider, self.options, self.prompts = provider, {}, []
        self.server = Server(Settings(**settings), MemoryStore, lambda *_: self)
        self.server.agent.adapter = self

    def check_input(self, prompt): ...

    def check_tools(self, tools): ...

    async def run(self, run):
        if isinstance(run.input, Answers):
            return Outcome(run.state)
        history = run.state or [{"role": m.role, "content": m.content} for m in run.seed]
        history = [*history, {"role": "user", "content": run.input.text}]
        if run.history_turns:
            history = last_turns(history, lambda said: said["role"] == "user", run.history_turns)
        body = {"stream": True, "messages": history} | self.options
        with run.model_call("agent", helper=False) as call:
            asking = (call.calls.exchange or Exchange)(call, ChatCompletions(), "/", body, True)
            outcome = 0
            while not isinstance(outcome, bytes):
                self.attempts.append(json.loads(asking.attempt()))
                status, said = self.provider(self.attempts[-1])
                asking.open(status, {})
                asking.feed(f"data: {json.dumps(said)}\n\n".encode()[0 if status == 200 else 6 :])
                outcome = asking.end()
        if asking.status != 200:
            raise call.calls.failure or ApiError("turn_failed", f"HTTP {asking.status}")
        run.reply.say("Yes.")
        self.state = [*history, {"role": "assistant", "content": "Yes."}]
        return Outcome(self.state, [ToolCall("c", "pay", {})] * run.input.text.endswith("pay"))

    async def say(self, text="", **fields):
        """Returns the prompts that the model got, or None if the turn failed."""
        self.attempts, prompt = [], f"{len(self.prompts)}. {text}".strip()
        try:
            self.record = await self.turn(Prompt.of(prompt), **fields)
        except ApiError as error:
            self.error = error
            return None
        self.prompts.append(prompt)
        return [said["content"] for said in self.attempts[-1]["messages"] if said["role"] == "user"]

    async def turn(self, given, **fields):
        request = TurnRequest(given, **fields)
        return await self.server.turns.start(Caller("ana"), "a", "-", request).result()

    async def talk(self, turns, text=""):
        return [await self.say(text) for _ in range(turns)]


@pytest.fixture(autouse=True)
def _no_quirks(monkeypatch):
    monkeypatch.setattr(remedies, "QUIRKS", {})


async def test_a_request_is_made_smaller_only_after_a_throttle_that_a_minute_did_not_end(
    monkeypatch,
):
    chat, now = Chat(), prepare.now
    await chat.talk(8)
    chat.provider = taking(400, refusal(429, "Quota exceeded for input_token_count."))
    for seconds in 0, 0, 50:
        monkeypatch.setattr(prepare, "now", lambda: now() + seconds * 10**6)  # noqa: B023
        assert (await chat.say(), chat.error.code, len(chat.attempts)) == (None, "provider_busy", 1)
    monkeypatch.setattr(prepare, "now", lambda: now() + 61 * 10**6)
    assert await chat.say() == chat.prompts[-5:]


@pytest.mark.parametrize(
    "overflow",
    [
        refusal(400, FILTER),
        reply("", "content_filter"),
        refusal(400, "Too many tools or messages."),
        refusal(402, "Prompt tokens limit exceeded."),
        refusal(403, "Request blocked."),
        refusal(404, "No endpoints found for this request."),
    ],
    ids=lambda overflow: str(overflow[0]),
)
async def test_an_overflow_that_passes_for_something_else_costs_one_turn(overflow):
    chat = Chat(taking(1000, overflow))
    seen = await chat.talk(60)
    assert seen.count(None) == 1
    assert sum(map(len, seen[-30:])) > 30 * 6
    assert sum(f"{n - 1}." in each for n, each in enumerate(seen[-30:], 29)) > 26  # the one before


async def test_a_wrong_key_is_not_tried_with_less():
    chat = Chat()
    await chat.talk(4)
    chat.provider = lambda body: refusal(401, "No.")
    assert [(await chat.say(), len(chat.attempts)) for _ in "ab"] == [(None, 1)] * 2


async def filtered_thrice(verdict):
    """Until the server suspects the history, and has found that all is well without it."""
    chat = Chat()
    await chat.say("poison")
    await chat.talk(3)
    chat.provider = lambda body: reply("Sorry.", "content_filter")
    await chat.talk(3)
    del chat.prompts[-3:]
    chat.provider = lambda body: verdict if "poison" in str(body) else reply()
    assert await chat.say("again") == chat.prompts[-1:]
    assert chat.record.warnings == [BLOCKED]
    return chat


VERDICTS = [reply("Sorry.", "content_filter"), reply("", "content_filter")]


@pytest.mark.parametrize("verdict", VERDICTS)
async def test_turns_that_a_filter_was_only_thought_to_block_come_back(verdict):
    chat = await filtered_thrice(verdict)
    chat.provider = lambda body: reply()
    assert (await chat.talk(2, "later"))[-1] == chat.prompts


@pytest.mark.parametrize("verdict", VERDICTS)
async def test_those_that_it_does_block_cost_no_other_turn(verdict):
    chat, attempts = await filtered_thrice(verdict), 0
    for _ in range(turns := 2 * HOLD + 4):
        assert await chat.say("later") == chat.prompts[4:]
        assert chat.record.finish_reason == "stop"
        attempts += len(chat.attempts)
    assert attempts <= turns + 3


@pytest.mark.parametrize("words", [OVERFLOW, "Zu viel Text."])
async def test_a_window_of_any_length_stops_growing_once_the_model_is_full(words, monkeypatch):
    monkeypatch.setattr(window, "PATIENCE", 10)
    chat = Chat(taking(1000, refusal(400, words)), history_turns=0)
    assert min(map(len, (await chat.talk(70))[20:])) > 3
    assert len(chat.state) < 2 * 35


async def test_but_loses_nothing_to_a_refusal_that_passes():
    chat = Chat(history_turns=0)
    await chat.talk(40)
    chat.provider = taking(1000, refusal(400, OVERFLOW))
    assert max(map(len, await chat.talk(45))) < 20
    chat.provider = lambda body: reply()
    assert (await chat.talk(HOLD + 1))[-1] == chat.prompts


async def test_turns_that_the_model_has_no_room_for_do_not_fill_the_session():
    chat = Chat(taking(30_000, refusal(400, OVERFLOW)), history_turns=0, max_session_bytes=500_000)
    for _ in range(70):
        assert await chat.say(f"{secrets.token_urlsafe(3750)} pay"), chat.error
        await chat.turn(Answers(dict.fromkeys(chat.record.approvals, Decision(True))))


@pytest.mark.parametrize("words", [*TOO_MANY_TOOLS, "Zu viele Werkzeuge."])
async def test_too_many_tools_are_named_and_cost_no_history(words):
    chat = Chat(lambda body: refusal(400, words) if len(body.get("tools", ())) > 128 else reply())
    await chat.talk(4)
    chat.options = {"tools": [{"type": "function", "function": {"name": "a"}}] * 140}
    for _ in "ab":
        assert await chat.say() is None
        assert "so many tools" in chat.error.message and "mcp.json" in chat.error.message
        assert len(chat.attempts) == 1 or words not in TOO_MANY_TOOLS
    chat.options = {}
    assert await chat.say() == chat.prompts


async def replay_at_length(chat):
    steps = [Step({"tool": "pick", "arguments": "{}", "result": "red"}, "call_1")]
    seed = [TextMessage(role, "Hm.") for _ in range(8) for role in ("user", "assistant")]
    tools = [ExternalTool("pick", "Picks.", {"type": "object", "properties": {}})]
    await chat.say(note(steps), seed=seed, client_tools=tools, features=[AsCalls([steps])])
    return [said["content"] for said in chat.attempts[-1]["messages"] if said["role"] == "tool"]


async def test_a_replayed_call_is_a_call_also_beside_a_summary():
    chat = Chat(history_turns=3)
    chat.server.features.append(SummariesFeature(chat.server))
    assert await replay_at_length(chat) == ["red"]
    assert "Summarise" in str(chat.attempts[0]) and "A summary of" in str(chat.attempts[-1])


async def test_a_summary_is_asked_for_in_the_servers_dialect():
    words = "Unknown field: unknown field `stream_options`"
    chat = Chat(
        lambda body: refusal(400, words) if "stream_options" in body else reply(), history_turns=2
    )
    chat.server.features.append(SummariesFeature(chat.server))
    chat.options = {"stream_options": {}}
    assert (await chat.talk(3))[-1][0].startswith("A summary of")
