"""Turns in which the model or its provider misbehaves. Each checks that its reply is truthful."""

from functools import partial

from app.demo.conversation import THOUGHT
from tests.harness import Busy, Call, Reply, error_code, new_id
from tests.harness.wires.bedrock import GUARDRAIL_TEXT

CUT = '{"folder": "reports/20'
CLAUDES_OWN = ("anthropic", "invoke")


def erase(folder, **fields):
    return Call("erase", {"folder": folder}, **fields)


def outcomes(reply):
    return [(call["tool"], call["result"]) for call in reply["tool_calls"]]


def says_nothing(step, chat):
    reply = chat.ask(step)
    assert (reply["status"], reply["result"].strip()) == ("completed", "")
    assert reply["finish_reason"] == step.finish


def blank_before_a_call(chat):
    reply = chat.ask(Reply("\n\n", [erase("old")], thinks=True), "Done.")
    assert (reply["result"].strip(), chat.runs()) == ("Done.", ["erase old"])


def cut_text(chat):
    text = f"The total of {new_id()} is 4"
    reply = chat.ask(Reply(text, finish="length"))
    assert (reply["status"], reply["result"]) == ("completed", text)
    assert chat.transcript("assistant")[-1] == text
    assert reply["finish_reason"] == "length"
    chat.answers[chat.prompts[-1]] = text


def unfinished_arguments(arguments, finish, chat, tool="erase"):
    bad = Reply(calls=[Call(tool, arguments)], finish=finish)
    response = chat.post(bad, erase("reports/2024"), "Done.")
    runs = chat.runs()
    assert runs in ([], ["erase reports/2024"])
    if chat.wire == "gemini":  # it sends no such call, only the reason that it stopped
        if finish == "length":
            assert (response.json()["finish_reason"], runs) == ("length", [])
        elif response.is_error:
            assert error_code(response) == (502, "turn_failed")
        else:
            assert response.json()["result"] == "Done."
        return
    assert response.status_code == 200, response.text
    reply = response.json()
    assert (reply["status"], reply["approvals"], reply["result"]) == ("completed", [], "Done.")
    (name, result), good = outcomes(reply)
    assert (name, result[:6], good) == (tool, "Error:", ("erase", "erased reports/2024"))
    assert "Error:" in chat.results_seen()[-2][2]
    assert (runs, reply["finish_reason"]) == (["erase reports/2024"], "stop")


def cut_after_a_whole_call(chat):
    reply = chat.ask(Reply(calls=[erase("old"), Call("erase", CUT)], finish="length"), "Done.")
    assert chat.runs() == ["erase old"]
    results = [result[:6] for _, result in outcomes(reply)]
    assert results == (["erased"] if chat.wire == "gemini" else ["erased", "Error:"])


def cut_every_time(chat):
    reply = chat.ask(*(Reply(calls=[Call("erase", CUT)], finish="length") for _ in range(9)))
    assert chat.runs() == []
    assert len(chat.requests()) == (1 if chat.wire == "gemini" else 2)
    assert (reply["status"], reply["finish_reason"]) == ("completed", "length")


def empty_arguments(chat):
    reply = chat.ask(Call("ring", ""), "Done.")
    assert (outcomes(reply), chat.runs()) == ([("ring", "rang")], ["ring"])
    assert chat.results_seen()[-1][:2] == ("ring", {})


def one_id(parallel, chat):
    folders = [new_id() for _ in range(3)]
    calls = [erase(folder, id="call_0") for folder in folders]
    reply = chat.ask(*([calls] if parallel else calls), "Done.")
    assert sorted(chat.runs()) == sorted(f"erase {folder}" for folder in folders)
    reported = [(call["arguments"]["folder"], call["result"]) for call in reply["tool_calls"]]
    assert reported == [(folder, f"erased {folder}") for folder in folders]
    seen = {given["folder"]: result for _, given, result in chat.results_seen()[-3:]}
    assert [folder for folder in folders if f"erased {folder}" not in seen[folder]] == []


def one_id_for_gated_calls(chat):
    """The first approval must not cover the second call."""
    reply = chat.ask(*(Call("spend", {"budget": name}, "call_0") for name in "ab"), "Done.")
    for name in "ab":
        assert [approval["arguments"] for approval in reply["approvals"]] == [{"budget": name}]
        assert chat.runs() == []
        reply = chat.approve(reply)
        assert chat.runs() == [f"spend {name}"]
    assert (reply["status"], reply["result"]) == ("completed", "Done.")


def thinks_aloud(field, chat):
    steps = [Reply(calls=[erase("old")]), Reply("Done.")]
    for step in steps:
        step.thinks, step.reasoning_field = True, field
    assert (chat.ask(*steps)["result"], chat.runs()) == ("Done.", ["erase old"])
    assert THOUGHT.strip() not in "".join(chat.transcript("assistant"))


def _banish(chat, *texts):
    """From now on the filter trips on this turn's prompt, and on these texts."""
    chat.hidden.add(chat.prompts[-1])
    chat.change(blocks=(*chat.rules.blocks, chat.prompts[-1], *texts))


def filtered_text(chat, annotated=False):
    text, note = f"First, take {new_id()}", new_id()
    filtered = Reply(text, finish="content_filter", annotated=annotated)
    reply = chat.ask(Call("add_note", {"text": note}), filtered)
    _banish(chat, text)
    assert (reply["result"], chat.transcript("assistant")[-1]) == (text, text)
    assert reply["finish_reason"] == ("refusal" if chat.wire in CLAUDES_OWN else "content_filter")
    assert chat.notes()[-1] == note


def filtered_call(chat):
    response = chat.post(Reply(calls=[Call("erase", CUT)], finish="content_filter"))
    _banish(chat)
    assert chat.runs() == []
    assert error_code(response) == (422, "guardrail_tripped")


def filtered_with_no_text(chat):
    response = chat.post(Reply(finish="content_filter"))
    _banish(chat)
    assert error_code(response) == (422, "guardrail_tripped")


def blocked_prompt(chat):
    prompt = f"prompt-{new_id()}"
    chat.change(blocks=(*chat.rules.blocks, prompt))
    response = chat.post(prompt=prompt)
    _banish(chat)
    if chat.wire == "converse" and response.is_success:  # the guardrail's own text is a reply
        reply = response.json()
        assert (reply["result"], reply["finish_reason"]) == (GUARDRAIL_TEXT, "content_filter")
    else:
        assert error_code(response) == (422, "guardrail_tripped")


def refusal(chat):
    reply = chat.ask(Reply("I cannot help with that.", finish="refusal"))
    assert (reply["result"], reply["finish_reason"]) == ("I cannot help with that.", "refusal")
    # OpenAI takes the exchange back, so it may be shown or not.
    refused = chat.prompts[-1]
    chat.talk()
    assert chat.verdicts() == [None]
    if refused not in chat.seen():
        chat.hidden.add(refused)


def broken_in_text(chat):
    prompt = chat.script(Reply("The total is 4", finish=None), "The total is 42.")
    *frames, last = chat.stage.server.stream(prompt, chat.session)
    assert last.get("code") == "turn_failed", last
    assert "42" not in "".join(frame for frame in frames if isinstance(frame, str))
    assert len(chat.requests()) == 1


def tried_again(steps, chat):
    """The failed attempts leave no trace."""
    reply = chat.ask(*steps, erase("reports/2024"), "Done.")
    assert chat.runs() == ["erase reports/2024"]
    assert (reply["result"], outcomes(reply)) == ("Done.", [("erase", "erased reports/2024")])
    first, *_, last, _ = chat.requests()
    assert last.messages == first.messages


def broken_every_time(chat):
    response = chat.post(*[Reply(thinks=True, finish=None)] * 9)
    assert error_code(response) == (502, "turn_failed")
    assert len(chat.requests()) == 3


def busy_after_a_tool(chat):
    reply = chat.ask(erase("old"), Busy(429, times=2), "Done.")
    assert (reply["result"], chat.runs()) == ("Done.", ["erase old"])


def busy_for_good(step, chat):
    response = chat.post(step)
    assert error_code(response) == (429, "provider_busy")
    assert int(response.headers["Retry-After"]) > 0
    assert chat.verdicts() == ["busy"] * 3


def quick(pair):
    """By name, those that the pair's wire can have and that involve no wait."""
    found = {
        "nothing": partial(says_nothing, Reply()),
        "white-space": partial(says_nothing, Reply(" \n\n")),
        "only-thinking": partial(says_nothing, Reply(thinks=True)),
        "cut-thinking": partial(says_nothing, Reply(thinks=True, finish="length")),
        "blank-before-a-call": blank_before_a_call,
        "cut-text": cut_text,
        "cut-arguments": partial(unfinished_arguments, CUT, "length"),
        "cut-before-arguments": partial(unfinished_arguments, "", "length"),
        "cut-gated-call": partial(unfinished_arguments, '{"budget": "sm', "length", tool="spend"),
        "cut-after-a-whole-call": cut_after_a_whole_call,
        "cut-every-time": cut_every_time,
        "unclosed-arguments": partial(unfinished_arguments, CUT, "stop"),
        "invalid-arguments": partial(unfinished_arguments, '{"folder": reports}', "stop"),
        "list-as-arguments": partial(unfinished_arguments, '["reports"]', "stop"),
        "empty-arguments": empty_arguments,
        "one-id-in-turn": partial(one_id, False),
        "one-id-at-once": partial(one_id, True),
        "one-id-for-gated-calls": one_id_for_gated_calls,
        "thinking": partial(thinks_aloud, "reasoning_content"),
        "filtered-text": filtered_text,
        "filtered-call": filtered_call,
        "filtered-with-no-text": filtered_with_no_text,
        "blocked-prompt": blocked_prompt,
        "broken-in-text": broken_in_text,
    }
    if pair.wire in ("chat", "responses"):
        found["refusal"] = refusal
    if pair.wire == "chat":
        found["thinking-as-reasoning"] = partial(thinks_aloud, "reasoning")
    return found


def slow(pair):
    """By name, those that make the server wait and try again."""
    overload = 529 if pair.wire == "anthropic" else 503
    broken = partial(Reply, finish=None)
    return {
        "broken-at-once": partial(tried_again, [broken()]),
        "broken-in-a-thought": partial(tried_again, [broken(thinks=True)]),
        "broken-in-a-call": partial(tried_again, [broken(calls=[Call("erase", CUT)])]),
        "broken-before-arguments": partial(tried_again, [broken(calls=[Call("erase", "")])]),
        "broken-after-a-call": partial(tried_again, [broken(calls=[erase("reports")])]),
        "broken-every-time": broken_every_time,
        "throttled-twice": partial(tried_again, [Busy(429, times=2)]),
        "overloaded-twice": partial(tried_again, [Busy(overload, times=2)]),
        "overloaded-in-the-stream": partial(tried_again, [Busy(overload, 2, in_stream=True)]),
        "throttled-after-a-tool": busy_after_a_tool,
        "throttled-for-good": partial(busy_for_good, Busy(429)),
        "overloaded-for-good": partial(busy_for_good, Busy(overload)),
        "overloaded-in-the-stream-for-good": partial(busy_for_good, Busy(overload, in_stream=True)),
    }
