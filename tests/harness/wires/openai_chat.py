"""Chat Completions, as OpenAI, Azure and compatible servers speak it."""

import re
import secrets

from starlette.responses import JSONResponse

from app.demo.conversation import THOUGHT, pieces, sse
from tests.harness.wires import (
    RETRY_AFTER,
    compatible,
    event_stream,
    is_object,
    repeated,
    whole,
    written,
)

VENDOR, FOREIGN = "openai", None
PARTS = {"text", "refusal", "image_url", "input_audio", "file"}
SAFE = {"hate": {"filtered": False, "severity": "safe"}}
UNSAFE = {"hate": {"filtered": True, "severity": "high"}}
NO_TOOLS = (
    "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def problems(body, rules):
    model, effort = rules.model or body.get("model") or "", body.get("reasoning_effort")
    if effort == "none" and model.startswith("gpt-6"):
        yield "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
    if body.get("tools") and effort != "none" and re.match(r"gpt-(5\.6|6)", model):
        yield NO_TOOLS.format(model)
    yield from compatible.problems(body, rules.server)
    for index, message in enumerate(body["messages"]):
        where, content = f"messages[{index}]", message.get("content")
        calls = message.get("tool_calls")
        if calls == []:
            yield f"Invalid '{where}.tool_calls': empty array. Expected minimum length 1."
        if content is None and not calls and not message.get("refusal"):
            yield f"Invalid value for '{where}.content': expected a string, got null."
        if content == [] and not calls:
            yield f"Invalid '{where}.content': empty array. Expected minimum length 1."
        for part in content if isinstance(content, list) else ():
            if part.get("type") not in PARTS and rules.server != "mistral":
                yield f"Invalid value: '{part.get('type')}' in '{where}.content'."
        for call in calls or ():
            yield from call_problems(f"{where}.tool_calls", call["id"], call["function"], 40)
        for twice in repeated(call["id"] for call in calls or ()):
            yield f"Invalid parameter: Duplicate value for 'tool_call_id' of '{twice}'."
        if calls and rules.needs_reasoning and message.get("reasoning_content") != THOUGHT:
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def call_problems(where, call_id, function, longest):
    if not call_id:
        yield f"Invalid '{where}.id': empty string. Expected a string with minimum length 1."
    elif len(call_id) > longest:
        yield (
            f"Invalid '{where}.id': string too long. Expected a string with maximum length "
            f"{longest}, but got a string with length {len(call_id)} instead."
        )
    # OpenAI takes any text here, but servers that fill in a chat template parse it.
    if not is_object(function.get("arguments")):
        yield f"Invalid '{where}.arguments': expected a JSON object."


def signatures(body):
    return []


def reply(reply, body, streamed):
    if reply.server:
        return compatible.reply(reply, body, streamed)
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": written(c)}}
        for c in reply.calls
    ]
    usual = "tool_calls" if calls else "stop"
    finish = {"stop": usual, "refusal": "stop"}.get(reply.finish, reply.finish)
    text_field = "refusal" if reply.finish == "refusal" else "content"
    thought = {reply.reasoning_field: THOUGHT} if reply.thinks else {}
    common = {"id": f"chatcmpl-{secrets.token_hex(6)}", "created": 0, "model": body.get("model")}
    usage = {"usage": _usage(reply.tokens)}
    if not streamed:
        message = {"role": "assistant", "content": None, "tool_calls": calls or None} | thought
        message[text_field] = reply.text or None
        choices = [{"index": 0, "finish_reason": finish, "message": message}]
        return whole(reply, common | usage | {"object": "chat.completion", "choices": choices})
    deltas = [{"role": "assistant"}, *([thought] if thought else [])]
    deltas += [{text_field: piece} for piece in pieces(reply.text)]
    for index, call in enumerate(calls):
        start = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = [{"arguments": piece} for piece in pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [start]}]
        deltas += [{"tool_calls": [{"index": index, "function": piece}]} for piece in rest]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    if finish:
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    common["object"] = "chat.completion.chunk"
    chunks = [common | {"choices": [choice]} for choice in choices]
    if reply.annotated:
        chunks = _annotated(chunks, finish)
    if finish and (body.get("stream_options") or {}).get("include_usage"):
        chunks.append(common | usage | {"choices": []})
    return event_stream([*map(sse, chunks), "data: [DONE]\n\n" if finish else ""])


def _annotated(chunks, finish):
    bare = {"id": "", "object": "", "created": 0, "model": ""}
    prompt = {"prompt_index": 0, "content_filter_results": SAFE}
    offsets = {"check_offset": 9, "start_offset": 0, "end_offset": 9}

    def note(results, finish=None):
        choice = {"index": 0, "finish_reason": finish, "content_filter_results": results}
        return bare | {"choices": [choice | {"content_filter_offsets": offsets}]}

    end = [note(UNSAFE, finish)] if finish == "content_filter" else [chunks[-1], note(SAFE)]
    start = bare | {"choices": [], "prompt_filter_results": [prompt]}
    return [start, *chunks[:-1], note(SAFE), *end]


def _usage(tokens):
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {
            "cached_tokens": tokens.cached,
            "cache_write_tokens": tokens.written,
        },
        "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
    }


def invalid(message, **fields):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": None}
    if "reasoning_effort" in message:
        error["param"] = "reasoning_effort"
    return JSONResponse({"error": error | fields}, 400)


def busy_error(status):
    if status == 429:
        message = "Rate limit reached on tokens per min (TPM): Limit 30000, Requested 1200."
        return {"message": message, "type": "tokens", "param": None, "code": "rate_limit_exceeded"}
    return {
        "message": "Our servers are currently overloaded. Please try again later.",
        "type": "service_unavailable_error",
        "param": None,
        "code": "server_is_overloaded",
    }


def busy(status, in_stream):
    error = {"error": busy_error(status)}
    return event_stream([sse(error)]) if in_stream else JSONResponse(error, status, RETRY_AFTER)


def blocked(body, streamed):
    return invalid(
        "The response was filtered due to the prompt triggering Azure OpenAI's content "
        "management policy. Please modify your prompt and retry.",
        type=None,
        param="prompt",
        code="content_filter",
        status=400,
        innererror={"code": "ResponsibleAIPolicyViolation", "content_filter_result": UNSAFE},
    )


def overflow(size, limit, style):
    start = f"This model's maximum context length is {limit} tokens. However,"
    if style == "llama.cpp":
        message = (
            f"request ({size} tokens) exceeds the available context size ({limit} tokens), "
            "try increasing it"
        )
        kind = "exceed_context_size_error"
        return invalid(message, type=kind, code=400, n_prompt_tokens=size, n_ctx=limit)
    if style == "vllm":  # it stops counting at the limit
        message = (
            f"{start} you requested 0 output tokens and your prompt contains at least "
            f"{limit + 1} input tokens, for a total of at least {limit + 1} tokens."
        )
        return invalid(message, type="BadRequestError", param="input_tokens", code=400)
    message = f"{start} your messages resulted in {size} tokens. Please reduce their length."
    return invalid(message, param="messages", code="context_length_exceeded")
