"""What a provider does around its model: checks the request, counts it and signs thinking."""

import base64
import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import replace

from app.demo.conversation import RawReply
from tests.harness.faults import Tokens
from tests.harness.wires import (
    anthropic,
    bedrock,
    gemini,
    openai_chat,
    openai_responses,
    tool_schemas,
)

WIRES = {
    "anthropic": anthropic,
    "bedrock": bedrock,
    "gemini": gemini,
    "openai_chat": openai_chat,
    "openai_responses": openai_responses,
}
UNBOUND = (
    "messages.{}.content.0: Invalid `signature` in `thinking` block. "
    "The block is bound to a different conversation."
)


def wire_of(question):
    if question.wire == "anthropic" and "anthropic_version" in question.body:
        return bedrock.Invoke
    return WIRES[question.wire]


def content(message):
    """A message as the model reads it: with no signature and no cache mark."""
    calls = [(call.id, call.tool, call.arguments) for call in message.calls]
    return json.dumps([message.role, message.text, calls, message.call_id], sort_keys=True)


def size(question):
    """A request's tokens, at four characters each."""
    tools = question.body.get("tools") or question.body.get("toolConfig") or ""
    return (len(json.dumps(tools)) + sum(len(content(m)) for m in question.messages)) // 4


def mentions(messages, texts):
    return any(text in content(message) for text in texts for message in messages)


def problem(question, rules):
    """Why the service answers 400, if it does."""
    return next(_problems(question, rules), None)


def _problems(question, rules):
    wire = wire_of(question)
    yield from wire.problems(question.body, rules)
    yield from tool_schemas.problems(question.body)
    yield from _unpaired(question.messages)
    if rules.exact:
        for signature in wire.signatures(question.body):
            if _opened(signature)[0] != wire.VENDOR:
                yield wire.FOREIGN
    if rules.binds_thinking and wire.VENDOR == "claude":
        yield from _unbound(question)
    if mentions([m for m in question.messages if m.calls or m.role == "tool"], rules.refuses):
        yield "The request could not be processed."


def _unpaired(messages):
    waiting = []
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                yield f"The tool result {message.call_id} answers no call just before it."
                return
            waiting.remove(message.call_id)
        elif waiting:
            break
        else:
            waiting = [call.id for call in message.calls]
    if waiting:
        yield f"Tool calls must be followed by their results: {sorted(waiting)}"


def _digest(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


def _seal(question, length):
    """What thinking is bound to, after `length` messages: the prefix, and the thought before."""
    earlier = question.messages[:length]
    thoughts = [message.signature for message in earlier if message.signature]
    prefix = _digest(sorted(question.tools), [content(message) for message in earlier])
    return prefix, _digest(thoughts[-1]) if thoughts else ""


def _sign(question):
    """It holds all that is needed to check it, so that stored sessions outlive the model."""
    fields = wire_of(question).VENDOR, *_seal(question, None), secrets.token_hex(4)
    return base64.b64encode(":".join(fields).encode()).decode()


def _opened(signature):
    with suppress(ValueError):
        vendor, prefix, previous, _ = base64.urlsafe_b64decode(signature).decode().split(":")
        return vendor, prefix, previous
    return None, None, None


def _unbound(question):
    if '"prefix_mismatch_behavior": "drop_block"' in json.dumps(question.body):
        return
    for index, message in enumerate(question.messages):
        if message.signature:
            prefix, previous = _seal(question, index)
            _, signed_prefix, signed_previous = _opened(message.signature)
            # The oldest thoughts may be left out, but not one between others.
            if prefix != signed_prefix or previous not in ("", signed_previous):
                yield UNBOUND.format(index)


def raw(question, write):
    """The exception that answers with `write(wire, streamed)`."""

    def respond(request):
        operation = request.url.path.rpartition("/")[2].rpartition(":")[2]
        return write(wire_of(question), question.body.get("stream") or "stream" in operation)

    return RawReply(respond)


def answer(question, reply, rules):
    settings = question.body.get("additionalModelRequestFields") or question.body
    thinks = reply.thinks and settings.get("thinking") != {"type": "disabled"}
    reply = replace(
        reply,
        thinks=thinks,
        server=rules.server,
        signature=_sign(question) if thinks else None,
        tokens=reply.tokens or (Tokens(size(question)) if rules.window else Tokens()),
    )
    return raw(question, lambda wire, streamed: wire.reply(reply, question.body, streamed))
