"""Shapes that real providers have sent or refused, one wire at a time."""

import json
import re

import pytest

from app.demo.conversation import sse
from app.demo.wires.bedrock import frame
from app.server.providers import exchange, remedies
from app.server.providers.wires.anthropic import Messages
from app.server.providers.wires.bedrock import Converse, InvokeClaude
from app.server.providers.wires.gemini import GenerateContent
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses
from app.server.window.window import Entry, Window
from tests.harness import Rules
from tests.harness.wires import anthropic, bedrock, gemini
from tests.providers.tickets import model_calls

HI = {"role": "user", "content": "hi"}
DONE = "data: [DONE]\n\n"
PROFILE = "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aapplication-inference-profile%2Fa1"
TOOLS = {"toolConfig": {"tools": [{"toolSpec": {"name": "f"}}]}}
USE = {"toolUse": {"toolUseId": "c1", "name": "f", "input": {}}}
HOSTED = {"toolUseId": "h1", "name": "nova_grounding", "type": "server_tool_use"}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}


@pytest.fixture
async def calls(monkeypatch):
    monkeypatch.setattr(remedies, "QUIRKS", {})
    return model_calls(prompt_cache=False)


def begin(calls, wire, body, url="/"):
    return exchange.Exchange(calls.begin("agent", is_helper=False), wire, url, body, False)


def sent(calls, wire, body):
    return json.loads(begin(calls, wire, body).attempt())


def played(calls, wire, body, reply):
    """What the framework gets, or None if the reply counts as broken."""
    call = begin(calls, wire, body)
    call.open(200, {})
    first = call.feed(reply.encode() if isinstance(reply, str) else reply)
    try:
        rest = call.end()
    except ConnectionError:
        assert b"[DONE]" not in first  # at which the client would stop reading, content
        return None
    return first + rest if isinstance(rest, bytes) and call.status == 200 else None


def chunk(finish=None, **delta):
    return sse({"id": "1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def chat(calls, *frames):
    return played(calls, ChatCompletions(), {"stream": True, "messages": [HI]}, "".join(frames))


def reasons(passed):
    return re.findall(r'"finish_?reason": "(\w+)"', passed.decode(), re.I)


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}


def converse(*messages):
    return TOOLS | {"messages": [said("user", {"text": "hi"}), *messages]}


def result(*content, **fields):
    return {"toolResult": {"toolUseId": "c1", "content": list(content), **fields}}


@pytest.mark.parametrize("reason", [None, "stop"])
def test_calls_end_as_frameworks_expect(calls, reason):
    call = {"index": 0, "id": "c1", "function": {"name": "f", "arguments": "{}"}}
    passed = chat(calls, chunk(tool_calls=[call]), chunk(reason), DONE)
    assert reasons(passed) == ["tool_calls"]
    assert passed.endswith(DONE.encode())


@pytest.mark.parametrize(
    "ending",
    [
        'error: {"code": 500, "message": "failed to decode"}\n\n',
        'event: error\ndata: {"message": "upstream closed"}\n\n',
        *map(chunk, ("abort", "network_error", "insufficient_system_resource")),
    ],
)
def test_done_does_not_make_a_failed_reply_whole(calls, ending):
    assert chat(calls, chunk(content="The total is 4"), ending, DONE) is None


def test_a_signature_that_comes_after_its_call(calls):
    call = {"id": "c1", "function": {"name": "f", "arguments": "{}"}}
    signature = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    passed = chat(calls, chunk(tool_calls=[call]), chunk("stop", tool_calls=[signature]), DONE)
    assert passed.count(b'"function"') == 2  # which frameworks read in every piece
    body = {"messages": [HI, {"role": "assistant", "tool_calls": [call]}]}
    assert sent(calls, ChatCompletions(), body)["messages"][1]["tool_calls"] == [call | signature]


def test_done_alone_is_no_reply(calls):
    assert chat(calls, DONE) is None


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("model_length", "length"), ("sensitive", "content_filter"), ("eos", "stop")],
)
def test_other_servers_finish_reasons(calls, reason, finish):
    assert reasons(chat(calls, chunk(content="So"), chunk(reason), DONE)) == [finish]
    assert calls.finish == finish


@pytest.mark.parametrize("text", ["Hm.", '{"a": 1}'])
async def test_reasoning_as_the_release_stored_it_goes_back(text):
    window = Window(turns=[Entry.of("hi").model_copy(update={"reasoning": {"c1": text}})])
    call = {"id": "c1", "function": {"name": "f", "arguments": "{}"}}
    body = {"messages": [HI, {"role": "assistant", "tool_calls": [call]}]}
    messages = sent(model_calls(window=window), ChatCompletions(), body)["messages"]
    assert messages[1]["reasoning_content"] == text


def test_kept_reasoning_goes_to_no_other_format(calls):
    chat(calls, chunk(reasoning_content="Hm."), chunk("stop", content="Yes."))
    body = {"messages": [HI, {"role": "assistant", "content": "Yes."}]}
    assert sent(calls, ChatCompletions(), body)["messages"][1]["reasoning_content"] == "Hm."
    assert "Hm." not in json.dumps(sent(calls, Messages(), body))
    assert "Hm." not in json.dumps(sent(calls, Responses(), {"input": body["messages"]}))


def test_claudes_thinking_that_came_with_no_signature_stays_out(calls):
    detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "text": "Hm."}
    chat(calls, chunk(reasoning_details=[detail]), chunk(content="Yes."), DONE)
    body = {"messages": [HI, {"role": "assistant", "content": "Yes."}]}
    assert sent(calls, ChatCompletions(), body) == body


def test_a_teammates_name_goes_into_the_text_where_names_are_refused(calls):
    messages = [HI | {"name": "user"}, {"role": "user", "name": "critic", "content": "No."}]
    call = begin(calls, ChatCompletions(), {"messages": messages})
    call.attempt()
    call.open(400, {})
    call.feed(b"1 validation error\\nmessages.0.user.name\\n  Extra inputs are not permitted")
    assert call.end() == 0
    parts = [{"type": "text", "text": text} for text in ("critic said:\n", "No.")]
    assert json.loads(call.attempt())["messages"] == [HI, said("user", *parts)]


@pytest.mark.parametrize("nothing", [None, []])
def test_a_chat_result_of_nothing_is_an_empty_text(calls, nothing):
    call = {"id": "c1", "function": {"name": "f", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": "c1", "content": nothing}
    body = {"messages": [HI, {"role": "assistant", "tool_calls": [call]}, answer]}
    assert sent(calls, ChatCompletions(), body)["messages"][-1]["content"] == ""


@pytest.mark.parametrize(
    ("fields", "before"),
    [
        ({"previous_response_id": "resp_1"}, []),
        ({"conversation": "conv_1"}, []),
        ({}, [HI, {"type": "tool_search_call", "call_id": "c1"}]),
    ],
)
def test_a_result_whose_call_is_no_function_call_in_the_request_stays(calls, fields, before):
    body = fields | {
        "input": [*before, {"type": "function_call_output", "call_id": "c1", "output": "4"}]
    }
    assert sent(calls, Responses(), body) == body


def test_a_part_with_a_null_text_is_no_text(calls):
    image = {"type": "image_url", "image_url": {"url": "data:,"}, "text": None}
    body = {"messages": [said("user", {"type": "text", "text": "hi"}, image)]}
    assert sent(calls, ChatCompletions(), body) == body
    body = {"input": [said("user", image | {"type": "input_image"})]}
    assert sent(calls, Responses(), body) == body


def gemini_reply(calls, reason, *parts, message=""):
    candidate = {"content": {"parts": parts}, "finishReason": reason, "finishMessage": message}
    body = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
    return played(calls, GenerateContent(), body, json.dumps({"candidates": [candidate]}))


@pytest.mark.parametrize("reason", ["MODEL_ARMOR", "IMAGE_RECITATION", "LANGUAGE", "ESCALATION"])
def test_what_gemini_blocks_is_not_asked_for_again(calls, reason):
    assert gemini_reply(calls, reason) is None
    assert calls.failure.code == "guardrail_tripped"


@pytest.mark.parametrize("reason", ["CONTINUATION", "OTHER", "TOO_MANY_TOOL_CALLS"])
def test_the_text_of_a_reply_that_gemini_cut_is_kept(calls, reason):
    assert reasons(gemini_reply(calls, reason, {"text": "So"})) == ["MAX_TOKENS"]
    assert calls.finish == "length"


def test_geminis_call_of_an_unknown_tool_is_passed_on_but_no_other_unexpected_one(calls):
    call = {"functionCall": {"name": "ls", "args": {}}}
    message = "Model tried to call an undeclared function: ls"
    assert reasons(gemini_reply(calls, "UNEXPECTED_TOOL_CALL", call, message=message)) == ["STOP"]
    assert gemini_reply(calls, "UNEXPECTED_TOOL_CALL", call) is None


def test_gemini_gets_a_first_message_where_the_prompt_is_blank(calls):
    call = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]}
    body = {"contents": [{"role": "user", "parts": [{"text": ""}]}, call]}
    assert not list(gemini.problems(sent(calls, GenerateContent(), body), Rules(exact=True)))


@pytest.mark.parametrize("reason", ["pause_turn", "compaction", "server_timeout"])
def test_claudes_unfinished_reply_is_not_called_complete(calls, reason):
    reply = {"content": [{"type": "text", "text": "So"}, SEARCH], "stop_reason": reason}
    assert reason.encode() in played(calls, Messages(), {"messages": [HI]}, json.dumps(reply))
    assert calls.finish == "length"


def test_a_hosted_call_with_no_result_goes_once_the_user_speaks_again(calls):
    found = {"type": "web_search_tool_result", "tool_use_id": "s0", "content": []}
    blocks = [SEARCH | {"id": "s0"}, found, SEARCH]
    paused = [HI, said("assistant", *blocks)]
    assert sent(calls, Messages(), {"messages": paused})["messages"][1]["content"] == blocks
    later = sent(calls, Messages(), {"messages": [*paused, HI]})
    assert later["messages"][1]["content"] == blocks[:2]
    assert not list(anthropic.problems(later, Rules()))


def test_the_space_between_cited_texts_stays(calls):
    texts = [{"type": "text", "text": text} for text in ("One.", " ", "\n", "Two.")]
    body = sent(calls, Messages(), {"messages": [HI, said("assistant", *texts)]})
    assert [block["text"] for block in body["messages"][1]["content"]] == ["One. \n", "Two."]

    def cited(text):
        return {"citationsContent": {"content": [{"text": text}], "citations": []}}

    body = converse(said("assistant", cited("One."), {"text": " "}, cited("Two.")))
    assert sent(calls, Converse(), body)["messages"][1]["content"] == [
        cited("One. "),
        cited("Two."),
    ]


@pytest.mark.parametrize("nothing", [[], [{"text": ""}], [{"text": "\n"}]])
def test_a_tool_that_returns_nothing_on_bedrock(calls, nothing):
    body = converse(said("assistant", USE), said("user", result(*nothing)))
    assert not list(bedrock.problems(sent(calls, Converse(), body), Rules(exact=True)))


def test_a_tool_that_fails_with_no_words_on_claude(calls):
    use = {"type": "tool_use", "id": "c1", "name": "f", "input": {}}
    failure = {"type": "tool_result", "tool_use_id": "c1", "content": [], "is_error": True}
    body = {"messages": [HI, said("assistant", use), said("user", failure)]}
    assert not list(anthropic.problems(sent(calls, Messages(), body), Rules(exact=True)))


def test_a_bedrock_model_that_takes_less_is_asked_in_its_own_way(calls):
    answer = said("user", result({"text": "4"}, status="success"), {"text": "And?"})
    body = converse(said("assistant", {"text": "Looking."}, USE), answer)
    call, rules = begin(calls, Converse(), body), Rules(exact=True, server="llama")
    assert json.loads(call.attempt()) == body
    while problem := next(bedrock.problems(json.loads(call.attempt()), rules), None):
        call.open(400, {})
        call.feed(bedrock.invalid(problem).body)
        assert call.end() == 0
    _, use, found, _, question = json.loads(call.attempt())["messages"]
    assert (use, found) == (said("assistant", USE), said("user", result({"text": "4"})))
    assert question == said("user", {"text": "And?"})


def test_novas_own_tools_stay_in_its_message(calls):
    found = {"toolResult": {"toolUseId": "h1", "content": [{"text": "[HIDDEN]"}]}}
    own = said("assistant", {"toolUse": HOSTED | {"input": {}}}, found, USE)
    body = converse(own, said("user", result({"text": "4"})))
    assert sent(calls, Converse(), body) == body


def test_novas_own_tools_are_no_calls_of_the_agents(calls):
    events = [
        ("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": HOSTED}}),
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolUse": {"input": "{}"}}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"text": "So"}}),
        ("messageStop", {"stopReason": "max_tokens"}),
    ]
    stream = b"".join(frame(*event) for event in events)
    assert played(calls, Converse(), converse() | {"stream": True}, stream) == stream
    assert calls.finish == "length"


def test_an_inference_profile_is_read_and_cached_like_the_model_behind_it():
    assert "cachePoint" in json.dumps(Converse().cached(converse(), f"{PROFILE}/converse", ""))
    wire = InvokeClaude()
    assert wire.path.search(f"{PROFILE}/invoke-with-response-stream")
    assert wire.takes({"anthropic_version": "bedrock-2023-05-31", "messages": [HI]})
    assert not wire.takes({"messages": [HI], "max_tokens": 9})
