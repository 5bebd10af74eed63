"""After anything that a model or provider may do, the next ordinary turn succeeds."""

import os
import random
from functools import partial

from app.demo.conversation import THOUGHT
from tests.alive import mishaps
from tests.alive.pairs import PAIRS, having, on, on_each
from tests.alive.stage import together
from tests.harness import Call, Fail, Reply, error_code, new_id

SEED = os.environ.get("ALIVE_SEED", "1")


def play(chat, *turns):
    for turn in turns:
        turn(chat)
        assert chat.refusals() == []
    chat.goes_on()


@on_each("name", mishaps.quick)
def test_a_mishap(chat, pair, name):
    play(chat, mishaps.quick(pair)[name])


@on(PAIRS)
def test_mishaps_that_are_tried_again(stage, pair, subtests):
    slow = mishaps.slow(pair)
    together(subtests, {name: partial(play, stage.chat(), turn) for name, turn in slow.items()})


@on(PAIRS)
def test_random_sequences(stage, pair, subtests):
    """Set ALIVE_SEED for other ones."""
    turns = mishaps.quick(pair) | mishaps.slow(pair) | {"talk": lambda chat: chat.talk()}
    chance = random.Random(f"{SEED} {pair}")
    sequences = [["talk", *chance.choices(sorted(turns), k=5)] for _ in range(3)]
    cases = {" ".join(s): partial(play, stage.chat(), *map(turns.get, s)) for s in sequences}
    together(subtests, cases)


@on(having("openai"))
def test_reasoning_content_goes_back_beside_its_call(stage):
    chat = stage.chat(needs_reasoning=True)
    calls = [mishaps.erase("old"), Call("spend", {"budget": "small"})]
    paused = chat.ask(*(Reply(calls=[call], thinks=True) for call in calls), "Done.")
    assert chat.approve(paused)["result"] == "Done."
    assert (chat.runs(), chat.refusals()) == (["erase old", "spend small"], [])
    chat.goes_on()
    sent = chat.requests()[-1].body["messages"]
    assert [m["reasoning_content"] for m in sent if m.get("tool_calls")] == [THOUGHT] * 2


@on(having("openai", "gemini"))
def test_a_filter_that_comes_to_block_the_history_costs_one_turn(chat):
    chat.note()
    chat.talk()
    chat.change(blocks=(chat.answers[chat.prompts[-1]],))
    assert error_code(chat.post()) == (422, "guardrail_tripped")
    assert chat.talk()["warnings"]
    assert chat.seen() == [chat.saved[0], chat.saved[-1]]


@on(having("azure-openai"))
def test_azures_filter(chat):
    reply = chat.ask(
        Reply(calls=[mishaps.erase("old")], annotated=True), Reply("Done.", annotated=True)
    )
    assert (reply["result"], chat.runs()) == ("Done.", ["erase old"])
    assert reply["usage"]["input_tokens"] == 20
    play(chat, partial(mishaps.filtered_text, annotated=True), mishaps.blocked_prompt)


@on(PAIRS)
def test_a_history_that_is_refused_goes_on_as_text(chat):
    folder = new_id()
    chat.note()
    chat.ask(mishaps.erase(folder), "It is gone.")
    assert chat.runs() == [f"erase {folder}"]
    chat.change(refuses=(folder,))
    assert chat.talk().get("warnings")
    assert chat.seen() == chat.saved
    assert chat.requests()[-1].texts("assistant") == ["Noted.", "It is gone."]
    assert chat.notes() == ["milk"]
    assert len(chat.refusals()) == 1
    assert f"erased {folder}" in chat.transcript("tool")
    chat.change(refuses=())
    chat.goes_on()
    assert [tool for tool, _, _ in chat.results_seen()] == ["add_note", "erase", "list_notes"]


@on(PAIRS)
def test_a_refusal_that_is_not_about_the_history_leaves_it_whole(chat):
    chat.note()
    response = chat.post(mishaps.erase("old"), Fail(400, "Unsupported value: 'temperature'."))
    assert (error_code(response), chat.runs()) == ((502, "turn_failed"), ["erase old"])
    chat.goes_on()
    assert [tool for tool, _, _ in chat.results_seen()] == ["add_note"]
