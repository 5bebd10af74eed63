"""Model calls share their prefix, ask for caching, and are counted alike."""

import json
from itertools import pairwise, takewhile

from tests.alive.pairs import EVERY, PAIRS, having, on
from tests.harness import Call, Reply, Tokens
from tests.harness.service import content

LIMITS = {
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxTokens",
    "maxOutputTokens",
}


def prefix_of(question):
    """What a provider's cache compares."""
    tools = [json.dumps(question.body["tools"])]
    return tools + [content(message) + (message.signature or "") for message in question.messages]


def common(first, second):
    return [a for a, _ in takewhile(lambda p: p[0] == p[1], zip(first, second, strict=False))]


def length(parts):
    return sum(map(len, parts))


@on(having("anthropic"))
def test_the_window_moves_in_steps(stage):
    chat = stage.chat(binds_thinking=True)
    requests, windows = [], []
    for turn in range(1, 151):
        steps = [Reply(calls=[Call("ring")], thinks=True)] if turn % 15 == 0 else []
        chat.ask(*steps, padding=200)
        assert set(chat.verdicts()) == {None}
        windows.append(len(seen := chat.seen()))
        assert seen == chat.saved[-len(seen) :]
        requests += chat.requests() if turn >= 50 else []
    prefixes = [prefix_of(question) for question in requests]
    shared = sum(length(common(*pair)) for pair in pairwise(prefixes))
    assert shared / sum(map(length, prefixes[1:])) >= 0.9
    assert windows == [*range(1, 50), *list(range(50, 75)) * 4, 50]


@on(having("anthropic", "bedrock"))
def test_claude_is_asked_to_cache_the_conversation(chat):
    for _ in range(5):  # marks that were stored would pass the limit of four
        chat.ask(Call("ring"), "Rang.")
        assert chat.verdicts() == [None, None]
        for question in chat.requests():
            newest = json.dumps(question.body["messages"][-2:])
            marked = '"cachePoint"' in newest or '"cache_control"' in newest
            assert marked or question.body.get("cache_control")


@on(having("openai", "responses"))
def test_openai_gets_a_cache_key_for_each_user_and_session(stage):
    def keys(chat, user):
        chat.ask(Call("ring"), headers={"X-User": user})
        return {question.body.get("prompt_cache_key") for question in chat.requests()}

    chat = stage.chat()
    [key] = keys(chat, "first-user") | keys(chat, "first-user")
    assert key and len(key) <= 64
    assert "first-user" not in key and chat.session not in key
    others = keys(chat, "second-user") | keys(stage.chat(), "first-user")
    assert len(others - {key}) == 2


@on(PAIRS)
def test_usage(chat):
    tokens = Tokens(input=1000, cached=900, written=70, output=50, reasoning=20)
    reply = chat.ask(Reply(calls=[Call("ring")], tokens=tokens), Reply("Rang.", tokens=tokens))
    assert reply["usage"] == {
        "input_tokens": 2000,
        "cached_input_tokens": 1800,
        "output_tokens": 100,
        "reasoning_tokens": 0 if chat.wire == "converse" else 40,  # it has no such count
    }
    assert reply["finish_reason"] == "stop"


@on(EVERY)
def test_the_output_limit_is_roomy(chat):
    chat.talk()
    body = chat.requests()[-1].body
    fields = body | (body.get("inferenceConfig") or body.get("generationConfig") or {})
    limits = [fields[name] for name in LIMITS if fields.get(name) is not None]
    assert min(limits, default=8192) >= 8192
    assert limits or chat.wire not in ("anthropic", "invoke")
