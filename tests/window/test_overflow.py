"""What an overflow costs a conversation, against a model that takes so many bytes."""

import json

import pytest

from app.server.core.settings import Settings
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.window.request import ModelRequest
from app.server.window.window import Window, last_turns

LIMIT = 20_000


class Chat:
    """A framework's history and the session's window, as a turn handles them."""

    def __init__(self):
        self.window, self.history, self.refusals = Window(), [], 0
        self.model, self.limit = "usual", LIMIT

    def say(self, prompt, instructions="Be brief.", calls=1, helper_task=None):
        """Returns the prompts that the model last got."""
        self.window = Window.model_validate(self.window.model_dump(exclude_defaults=True))
        self.window.begin(prompt, Settings(), None)
        keep = self.window.length(Settings()) - 1
        self.history = last_turns(self.history, lambda said: said["role"] == "user", keep)
        self.history.append({"role": "user", "content": prompt})
        if helper_task:
            self.ask([*self.history[:-1], helper_task], limit=LIMIT // 10, is_helper=True)
        for _ in range(calls):
            sent = self.ask([{"role": "system", "content": instructions}, *self.history])
        self.history.append({"role": "assistant", "content": "x" * 1000})
        self.window.turns[-1].size += 1000
        return [message["content"] for message in sent if message["role"] == "user"]

    def ask(self, messages, limit=None, is_helper=False):
        body, limit = {"model": self.model, "messages": messages}, limit or self.limit
        request = ModelRequest(ChatCompletions(), body, self.window, {}, None, is_helper)
        while (size := len(json.dumps(sent := request.body(alternate=False)))) > limit:
            self.refusals += 1
            assert request.shrink(limit / size)
        request.keep()
        return sent["messages"]


@pytest.fixture
def chat():
    chat = Chat()
    for number in range(8):
        chat.say(str(number))
    return chat


def test_a_history_that_outgrows_the_model_is_cut_and_the_size_remembered(chat):
    for number in range(8, 60):
        seen = chat.say(str(number))
        assert seen == [str(n) for n in range(number + 1)][-len(seen) :]
        assert len(seen) > 5
    assert 1 <= chat.refusals <= 2


@pytest.mark.parametrize("turns", [1, 3])
def test_what_long_instructions_displace_comes_back_without_them(chat, turns):
    for number in range(turns):
        assert len(chat.say(f"long {number}", "i" * 17_000, calls=3)) < 4
    assert chat.refusals == turns
    assert len(chat.say("after")) == 8 + turns + 1


def test_it_comes_back_to_a_chat_whose_usual_instructions_are_not_known(chat):
    for turn in chat.window.turns:  # as when it began from text, or was stored in format 2
        turn.overhead = None
    assert len(chat.say("long", "i" * 17_000)) < 4
    assert len(chat.say("after")) == 10


def test_the_size_of_one_turns_smaller_model_does_not_bind_the_usual_one(chat):
    chat.model, chat.limit = "small", LIMIT // 5
    kept = len(chat.say("cheap"))
    chat.model, chat.limit = "usual", LIMIT
    for number in range(8):
        seen = chat.say(f"after {number}")
    assert len(seen) == kept + 8


def test_a_helper_that_overflows_costs_the_conversation_nothing(chat):
    chat.say("help", helper_task={"role": "user", "content": "Sum this up."})
    assert chat.refusals
    assert len(chat.say("after")) == 10


def test_a_size_that_format_2_learnt_is_learnt_again():
    window = Window.model_validate({"turns": [{"mark": 1, "size": 900}], "room": {"": 10}})
    assert window.begin("next", Settings(), None) == 0
