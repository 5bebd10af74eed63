"""What a refusal costs a conversation, against a provider that takes so many tokens."""

import json

import pytest

from app.server.core.settings import Settings
from app.server.providers import exchange, remedies
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.window.cuts import HOLD
from app.server.window.request import AS_TEXT, DROPPED, OUTPUT_CUT, RESULT_CUT
from app.server.window.window import Window, last_turns
from tests.providers.tickets import model_calls

LIMIT, DENSE = 20_000, "§"  # a token is a byte, but for this sign
KNOWN, UNKNOWN = "prompt is too long: {size} tokens > {limit} maximum", "Zu viel Text."
REPLY = {"choices": [{"index": 0, "delta": {"content": "Yes."}, "finish_reason": "stop"}]}
GROQS = {
    "message": "Failed to call a function. Please adjust your prompt.",
    "code": "tool_use_failed",
    "failed_generation": "<function=find>the context window of this image",
}


class Chat:
    """A framework's history and the session's window, as a turn handles them."""

    def __init__(self):
        self.window, self.history, self.prompts = Window(), [], []
        self.model, self.limit, self.options = "usual", LIMIT, {}
        self.status, self.words = 400, KNOWN
        self.mishaps, self.objection = [], lambda body: None
        self.refusals, self.failure, self.has_failed, self.has_waited = 0, None, False, False

    def say(self, instructions="Be brief.", text="", result=None, calls=1, helper=False):
        """Returns how many turns the model got, which are the newest, or 0 if the turn failed."""
        saved, self.attempts = self.window, []
        self.window = Window.model_validate_json(saved.model_dump_json(exclude_defaults=True))
        self.window.follows_failure = self.has_failed
        self.window.is_from_client = saved.is_from_client
        self.window.follows_throttling = self.has_waited
        prompt = f"{len(self.prompts)} {text}"
        self.window.begin(prompt, Settings(), None)
        keep = self.window.length(Settings()) - 1
        history = last_turns(self.history, lambda said: said["role"] == "user", keep)
        history.append({"role": "user", "content": prompt})
        if helper:
            assert self.ask(history, LIMIT // 10, is_helper=True)
        if result:
            call = {"id": f"c{len(history)}", "function": {"name": "read", "arguments": "{}"}}
            history.append({"role": "assistant", "tool_calls": [call]})
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        messages = [{"role": "system", "content": instructions}, *history]
        self.has_failed = not all(self.ask(messages, self.limit) for _ in range(calls))
        if self.has_failed:
            self.window = saved
            return 0
        self.history = [*history, {"role": "assistant", "content": "x" * 1000}]
        self.window.turns[-1].size += 1000 + len(result or "")
        self.prompts.append(prompt)
        seen = self.sent("user")
        assert seen == self.prompts[-len(seen) :]
        return len(seen)

    def sent(self, role):
        return [each["content"] for each in self.attempts[-1]["messages"] if each["role"] == role]

    def ask(self, messages, limit, is_helper=False):
        calls = model_calls(window=self.window)
        self.warnings = calls.warnings
        body = {"model": self.model, "stream": True, "messages": messages} | self.options
        call = exchange.Exchange(calls.begin("a", is_helper), ChatCompletions(), "/", body, True)
        while True:
            self.attempts.append(sent := json.loads(call.attempt()))
            status, said = self.answer(sent, limit)
            self.refusals += "error" in said
            call.open(status, {})
            if self.words is not None or "error" not in said:
                call.feed(f"data: {json.dumps(said)}\n\n".encode()[0 if status == 200 else 6 :])
            if isinstance(call.end(), bytes):
                self.failure = calls.failure
                return "error" not in said

    def answer(self, body, limit):
        if self.mishaps:
            status, error = self.mishaps.pop(0)
            return status, {"error": error}
        text, output = json.dumps(body, ensure_ascii=False), body.get("max_tokens", 0)
        if (size := len(text) + 20 * text.count(DENSE) + output) > limit:
            words = str(self.words).format(size=size, limit=limit, output=output)
        elif not (words := self.objection(body)):
            return 200, REPLY | {"usage": {"prompt_tokens": size - output}}
        return self.status, {"error": {"message": words}}


@pytest.fixture(autouse=True)
def _no_quirks(monkeypatch):
    monkeypatch.setattr(remedies, "QUIRKS", {})
    monkeypatch.setattr(remedies, "FAILED", {})


@pytest.fixture
async def chat():
    chat = Chat()
    for number in range(8):
        chat.say(result=f"result {number}")
    return chat


def is_whole(chat):
    return chat.say() == len(chat.prompts) and len(chat.sent("tool")) >= 8 and not chat.warnings


async def test_a_history_that_outgrows_the_model_is_cut_and_the_size_remembered(chat):
    assert min(chat.say() for _ in range(60)) > 5
    assert 1 <= chat.refusals <= 6


@pytest.mark.parametrize("turns", [1, 3])
async def test_what_long_instructions_displace_comes_back_without_them(chat, turns):
    for _ in range(turns):
        assert 0 < chat.say("i" * 17_000, calls=3) < 4
    assert chat.refusals <= turns
    assert is_whole(chat)


async def test_so_does_what_one_turns_smaller_model_had_no_room_for(chat):
    chat.model, chat.limit = "small", LIMIT // 5
    assert 0 < chat.say() < 4
    chat.model, chat.limit = "usual", LIMIT
    assert is_whole(chat)


@pytest.mark.parametrize("dense_turns", [1, 6])
async def test_a_size_that_was_learnt_from_dense_text_lapses_with_it(dense_turns):
    chat = Chat()
    for _ in "ab":
        chat.say()
        for _ in range(dense_turns + 1):
            assert chat.say(text=DENSE * 450)
        assert chat.refusals
        assert max(chat.say() for _ in range(30)) >= 15


async def test_a_helper_that_overflows_costs_the_conversation_nothing(chat):
    chat.say(helper=True)
    assert chat.refusals
    assert is_whole(chat)


async def test_a_size_that_format_2_learnt_is_learnt_again():
    window = Window.model_validate({"turns": [{"mark": 1, "size": 900}], "room": {"": 10}})
    assert window.begin("next", Settings(), None) == 0


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, UNKNOWN),
        (200, UNKNOWN),
        (424, ""),
        (422, "Your text and images are more than this model can read."),
        (400, "No room is left for reasoning."),
        (400, "This is more than the prompt cache holds."),
    ],
)
async def test_no_wording_of_an_overflow_jams_a_session(chat, status, words):
    chat.status, chat.words = status, words
    for _ in range(30):
        assert chat.say(result="r" * 100) > 5
        assert chat.sent("tool")[-3:] == ["r" * 100] * 3 or len(chat.prompts) < 11
    assert chat.refusals < 60
    chat.limit *= 10
    assert is_whole(chat)


@pytest.mark.parametrize(("status", "words"), [(500, "Internal error."), (200, None)])
async def test_nor_does_one_that_passes_for_an_outage(chat, status, words):
    chat.status, chat.words = status, words
    failures = [n for n in range(40) if not chat.say()]
    assert len(failures) == 1


async def test_nor_does_an_allowance_of_tokens_that_the_request_alone_passes(chat):
    chat.status, chat.words, chat.limit = 429, "Quota exceeded for input_token_count.", LIMIT // 2
    assert [(chat.say(), len(chat.attempts)) for _ in "ab"] == [(0, 1)] * 2
    chat.has_waited = True
    assert chat.say(calls=2) > 3
    assert chat.attempts[-1] == chat.attempts[-2]
    chat.has_waited = False
    assert chat.say() > 3


@pytest.mark.parametrize("status", [500, 403])
async def test_a_chat_that_is_not_stored_is_probed_after_a_failure_too(chat, status):
    chat.status, chat.words, chat.limit = status, UNKNOWN, LIMIT // 4
    chat.window.is_from_client = True
    assert (chat.say(), len(chat.attempts)) == (0, 1)
    chat.has_failed = False  # no session has noted it
    assert chat.say() > 1


async def test_an_outage_is_not_answered_with_less_history(chat):
    chat.mishaps = [(500, {"message": "Internal error."})]
    assert (chat.say(), len(chat.attempts)) == (0, 1)
    assert is_whole(chat)


async def test_a_result_that_overflows_in_unknown_words_is_cut(chat):
    chat.words = UNKNOWN
    assert chat.say(result="r" * 50_000) > 1
    assert RESULT_CUT in chat.warnings and len(chat.sent("tool")[-1]) > 2000
    assert chat.say() > 2


@pytest.mark.parametrize("words", [UNKNOWN, KNOWN])
async def test_a_prompt_that_cannot_fit_costs_no_history(chat, words):
    chat.words, chat.options = words, {"max_tokens": 1000}
    assert not chat.say(text="long " * LIMIT)
    assert len(chat.attempts) <= 10
    assert is_whole(chat)


@pytest.mark.parametrize("status", [400, 200])
async def test_a_refusal_by_chance_changes_nothing(chat, status):
    chat.mishaps = [(status, {"message": "Oops."})]
    assert is_whole(chat)
    assert chat.attempts[0] == chat.attempts[1]


@pytest.mark.parametrize("times", range(2, 9))
async def test_what_a_wrong_guess_took_is_back_in_the_next_turn(chat, times):
    chat.mishaps = [(400, {"message": "Oops."})] * times
    assert chat.say()
    assert bool(chat.warnings & {AS_TEXT, DROPPED}) == (times > 2)
    assert is_whole(chat)
    assert len(chat.attempts) == 1 and "prompt_cache_key" in chat.attempts[0]


@pytest.mark.parametrize(("turns", "wait"), [(1, 1), (4, HOLD)])
async def test_so_in_time_is_what_known_words_took(chat, turns, wait):
    for _ in range(turns):
        chat.mishaps = [(500, {"message": "Context size has been exceeded."})]
        assert 0 < chat.say() < 9
    chat.limit *= 10
    for _ in range(wait):
        assert chat.say() < len(chat.prompts)
        assert len(chat.attempts) == 1
    assert is_whole(chat)


async def test_a_call_that_is_always_refused_goes_on_as_text(chat):
    chat.objection = lambda body: "result 1" in str(body) and "Oops."
    for _ in range(3):
        assert (chat.say(), chat.warnings) == (len(chat.prompts), {AS_TEXT})
        assert chat.sent("tool")[-1] == "result 7"
    assert len(chat.attempts) == 2


@pytest.mark.parametrize("status", [400, 200])
async def test_a_bad_sample_is_asked_for_again(chat, status):
    chat.mishaps = [(status, GROQS)] * 2
    assert is_whole(chat)
    assert chat.attempts == chat.attempts[:1] * 3
    chat.mishaps = [(status, GROQS)] * 3
    assert not chat.say() and "kept writing a call" in chat.failure.message
    assert chat.attempts == chat.attempts[:1] * 3


@pytest.mark.parametrize(
    "words",
    ["The maximum context length is {limit}. {output} are in the completion.", KNOWN, "No."],
)
async def test_an_output_limit_that_is_larger_than_the_window_is_lowered(words):
    chat = Chat()
    chat.words, chat.options = words, {"max_tokens": 32_000}
    assert (chat.say(), chat.warnings) == (1, {OUTPUT_CUT})
    assert [chat.say() for _ in range(9)] == [*range(2, 11)]
    assert min(chat.say() for _ in range(20)) > 3
    assert chat.attempts[-1]["max_tokens"] >= 2000


async def test_a_limit_that_is_only_named_stays_while_the_history_outweighs_it(chat):
    chat.words, chat.options = "maximum context length, with {output}", {"max_tokens": 2000}
    assert min(chat.say() for _ in range(20)) > 5
    assert chat.refusals and chat.attempts[-1]["max_tokens"] == 2000
