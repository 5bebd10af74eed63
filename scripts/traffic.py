"""Plays folders of recorded traffic through the wires, and reports each mismatch.

Nothing is sent. The exit status is 1 if there is a mismatch, and 2 if there is nothing to play.
"""

import argparse
import asyncio
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cassettes
from cassettes import Recording

from app.server.providers import exchange, refusals, remedies
from app.server.providers.contract import Answer
from app.server.providers.wires.anthropic import Messages
from app.server.providers.wires.bedrock import Converse, InvokeClaude
from app.server.providers.wires.gemini import GenerateContent
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses
from app.server.window.messages import as_object
from tests.harness import Rules
from tests.harness.wires import anthropic, bedrock, gemini, openai_chat, openai_responses
from tests.providers.tickets import model_calls

Json = dict[str, Any]
STAND_INS: dict[Any, Any] = {
    ChatCompletions(): openai_chat,
    Responses(): openai_responses,
    Messages(): anthropic,
    InvokeClaude(): bedrock.Invoke,
    Converse(): bedrock,
    GenerateContent(): gemini,
}
# What follows judges the wires, so it takes nothing from them.
HISTORY = ("messages", "input", "contents")
STRUCTURE = {"role", "type", "status", "id", "tool_call_id", "call_id", "tool_use_id", "toolUseId"}
REASONS = {"finish_reason", "finishReason", "stop_reason", "stopReason"}
COMPLETE = {"stop", "end_turn", "stop_sequence", "tool_calls", "tool_use", "function_call"}
WANTED_BACK = ("reasoning_content", "reasoning_details", "extra_content")
TOO_LONG = re.compile(
    r"too long|too.many.\w*.?tokens|context.length|tokens? exceed|exceeds the max", re.I
)
FAILED = re.compile(r"malformed|error|abort", re.I)


class Play:
    """One recording, as a turn's first model call."""

    def __init__(self, recording: Recording, wire: Any, body: Json) -> None:
        self.recording, self.wire, self.body = recording, wire, body
        self.streamed = bool(body.get("stream")) or "stream" in recording.url.lower().split("/")[-1]
        self.calls = model_calls()
        remedies.QUIRKS.clear()

    def mismatches(self) -> Iterator[str]:
        taken = self.recording.status == 200
        for check in (self._request, self._reply) if taken else (self._refusal,):
            try:
                yield from check()
            except Exception as error:
                yield f"{check.__name__[1:]}: raised {error!r:.200}"

    def _exchange(self, body: Json) -> Any:
        call = self.calls.begin("agent", is_helper=False)
        return exchange.Exchange(call, self.wire, self.recording.url, body, False)

    def _events(self, data: bytes) -> list[Json]:
        frames = self.wire.framing(self.streamed).split(bytearray(data), True)
        return [event for _, event in frames if event]

    def _request(self) -> Iterator[str]:
        """The provider took it, so all that it says must still be there, from the same speaker."""
        sent = json.loads(self._exchange(json.loads(self.recording.request)).attempt())
        before, after = _said(self.body), _said(sent)
        for role, texts in before.items():
            whole = "".join(after.get(role, ()))
            if lost := [text for text in texts if text.strip() and text not in whole]:
                yield f"request: the {role}'s {lost[0]!r:.80} is lost"
        if _prose(self.body) != _prose(sent):
            yield "request: the assistant's text reads differently"
        if not self._problems(self.body) and (problems := self._problems(sent)):
            yield f"request: would be refused: {problems[0]}"

    def _problems(self, body: Json) -> list[str]:
        return list(STAND_INS[self.wire].problems(body, Rules())) if _history(body) else []

    def _reply(self) -> Iterator[str]:
        recorded = self._events(self.recording.reply)
        if not recorded or any(event.get("error") for event in recorded):
            return
        call = self._exchange(self.body)
        call.open(200, {})
        first, rest = call.feed(self.recording.reply), None
        with suppress(ConnectionError):
            rest = call.end()
        reasons = [v for name, v in _leaves(recorded) if name in REASONS and v]
        reason = reasons[-1] if reasons else "none"
        if self.calls.failure and self.calls.failure.code == "guardrail_tripped":
            return
        if self.calls.failure or not isinstance(rest, bytes):
            ends = reasons or re.search(rb'\[DONE]|"status": ?"completed"', self.recording.reply)
            if ends and not FAILED.search(reason):
                yield f"reply: taken as broken, with the finish reason {reason}"
            return
        passed, answer = self._events(first + rest), Answer()
        for event in passed:
            self.wire.observe(json.loads(json.dumps(event)), answer)
        is_complete = not reasons or reason.lower() in COMPLETE or answer.calls
        if self.calls.finish == "stop" and not is_complete:
            yield f"reply: taken as complete, with the finish reason {reason}"
        hosted = [each for each in _objects(recorded) if each.get("type") == "server_tool_use"]
        if {each["name"] for each in hosted} & {each.tool for each in answer.calls.values()}:
            yield "reply: a tool that the provider ran is taken as the agent's"
        if isinstance(self.wire, ChatCompletions):
            yield from self._chat_reply(recorded, passed, answer)

    def _chat_reply(self, recorded: list[Json], passed: list[Json], answer: Any) -> Iterator[str]:
        """Frameworks read only OpenAI's own shapes, and send back only text and calls."""
        if any(isinstance(each.get("content"), list) for each in _deltas(passed)):
            yield "reply: the framework gets a list as `content`"
        calls = [
            {"id": each.id, "function": {"name": each.tool, "arguments": each.arguments}}
            for each in answer.calls.values()
        ]
        if not (calls or answer.spoke):
            return
        reply = {"role": "assistant", "content": "".join(answer.said), "tool_calls": calls}
        history = {"messages": [{"role": "user", "content": "hi"}, reply]}
        sent = "".join(_said(json.loads(self._exchange(history).attempt()))["assistant"])
        for name in WANTED_BACK:
            given = [each[name] for each in _objects(recorded) if each.get(name)]
            if any(_is_unsigned(each) for each in given) and "signature" not in dict(
                _leaves(given)
            ):
                continue
            if any(text not in sent for key, text in _leaves(given) if key not in STRUCTURE):
                yield f"reply: `{name}` does not go back whole"

    def _refusal(self) -> Iterator[str]:
        status, text = self.recording.status, self.recording.reply.decode(errors="replace")
        kind = refusals.classify(status, text)
        if status in (400, 413, 422) and TOO_LONG.search(text):
            if kind not in ("overflow", "too large"):
                yield f"refusal: an overflow is taken as {kind!r}: {text!r:.200}"
        elif kind == "overflow" and status != 429:
            yield f"refusal: taken as an overflow: {text!r:.200}"


def _is_unsigned(details: Any) -> bool:
    """Claude refuses its own thinking without a signature, so that need not go back."""
    return any(name == "format" and "anthropic" in text for name, text in _leaves(details))


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string, with the name of its field."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)


def _deltas(events: list[Json]) -> list[Json]:
    choices = (choice for event in events for choice in event.get("choices") or ())
    return [choice.get("delta") or choice.get("message") or {} for choice in choices]


def _history(body: Json) -> list[Json]:
    found: str | list[Json] = next((body[name] for name in HISTORY if name in body), [])
    return [{"role": "user", "content": found}] if isinstance(found, str) else found


def _said(body: Json) -> dict[str, list[str]]:
    """By role, the strings of its messages."""
    found: dict[str, list[str]] = {}
    for item in _history(body):
        texts = [text for name, text in _leaves(item) if name not in STRUCTURE]
        found.setdefault(item.get("role") or "user", []).extend(texts)
    return found


def _prose(body: Json) -> list[str]:
    """The words of the assistant's messages, which run together if a space between parts is lost."""
    own = [item for item in _history(body) if item.get("role") in ("assistant", "model")]
    texts = ("".join(text for name, text in _leaves(item) if name == "text") for item in own)
    return " ".join(texts).split()


def _play_of(recording: Recording) -> Play | None:
    """None for a request that is no model call in a format of ours."""
    for wire in STAND_INS:
        if wire.path.search(recording.url) and (body := as_object(recording.request)):
            return Play(recording, wire, body) if wire.takes(body) else None
    return None


async def play(folders: list[Path]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for path in (path for folder in folders for path in cassettes.find(folder)):
        for number, recording in enumerate(cassettes.read(path), 1):
            if not (each := _play_of(recording)):
                counts["skipped"] += 1
                continue
            counts["played"] += 1
            for mismatch in each.mismatches():
                counts["mismatches"] += 1
                print(f"{path}, call {number}: {mismatch}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/play-traffic", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="searched for YAML cassettes")
    folders = parser.parse_args().folders
    for folder in folders:
        if not folder.is_dir():
            parser.error(f"{folder} is no folder")
    try:
        counts = asyncio.run(play(folders))
    except cassettes.UnreadableError as error:
        parser.error(str(error))
    if not counts["played"]:
        parser.error("no model call is recorded there")
    print(", ".join(f"{counts[name]} {name}" for name in ("played", "skipped", "mismatches")))
    return 1 if counts["mismatches"] else 0


if __name__ == "__main__":
    sys.exit(main())
