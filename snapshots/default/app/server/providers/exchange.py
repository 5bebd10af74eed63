"""One model call's reply, on its way to the framework. It does no I/O.

A reply is held until its first text, so that an attempt can still be repeated unseen. Its calls
are held until its end, when it is known whether the model finished them.
"""

import json
import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from urllib.parse import unquote

from pydantic_core import to_json

from ..core.errors import ApiError
from ..core.files import unsupported
from ..core.steps import Response
from ..window.history import distinct
from ..window.messages import UNFINISHED, Json, as_object
from ..window.request import BLOCKED, ModelRequest
from . import refusals
from .bursts import joined
from .calls import ModelCall
from .contract import Answer, Wire
from .remedies import Refusal, Remedies

HEARTBEAT_SECONDS = 10
SUSPECT_SECONDS = 1  # Bedrock's guardrail answers a blocked history with a text of its own
OPENING_FRAMES = 5  # at most, around an error that comes in place of a stream
BROKEN_OFF = "The turn failed and was not saved: the model's reply broke off. Try again."
NOT_REPEATED = (
    "The model call failed, and was not repeated since the provider may have run the approved tool."
)
MAY_HAVE_ACTED = (
    "The model call failed, and was not repeated since the provider may have run a tool of its own."
)
ACTING = ("mcp", "code_interpreter", "code_execution", "shell")
"""How the types of a provider's tools begin, if they do more than search."""
ANSWERS = ("_response", "_output")
MODEL_IN_URL = re.compile(r"/(?:models?|deployments)/([^/]+)[:/][^/:]")


class Exchange:
    def __init__(self, call: ModelCall, wire: Wire, url: str, body: Json, retries: bool) -> None:
        """`retries`: whether the client repeats a throttled request by itself."""
        self.status = 200
        """For the framework. An error inside a stream becomes a 400, which none overlooks."""
        self.call, self._calls, self._wire = call, call.calls, wire
        window, media, settings = call.calls.window, call.calls.media, call.calls.settings
        self._body = body
        self.request = ModelRequest(
            wire, body, window, media, settings.max_tool_result_bytes, call.step.is_helper, url
        )
        self._streams, self._consents = streams(url, body), consents(body)
        named = MODEL_IN_URL.search(url)
        call.step.model = str(body.get("model") or unquote(named[1] if named else ""))
        call.step.url, call.step.wire = url, type(wire).__module__.rpartition(".")[2]
        self.remedies = Remedies(self._calls, wire, url, body, self.request, retries)

    def attempt(self) -> bytes | Response:
        """The body to send next, or the reply that a feature gives in the provider's place."""
        if self._consents & self._calls.consents:
            self._calls.failure = ApiError("turn_failed", NOT_REPEATED)
            raise self._calls.failure
        self._calls.consents |= self._consents
        body, step, request = self.remedies.body(), self.call.step, self.request
        if self._calls.steps.keeps_replies:
            hidden = sum(request.entry(number).form == "hidden" for number in request.earlier)
            step.left_out = request.window.left + hidden
            step.cuts = sorted(request.warnings | request.cut.warnings)
        if isinstance(given := self._calls.steps.answer(step, body), Response):
            return given
        try:
            return to_json(body)
        except ValueError:  # a lone surrogate, which no provider takes
            return json.dumps(body, ensure_ascii=False).encode(errors="replace")

    def open(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self._answer, self._sent = status, Answer(), False
        if 400 <= status < 500:  # refused unread
            self._calls.consents -= self._consents
        self._unread, self._quiet_since = bytearray(), time.monotonic()
        self._held: list[tuple[bytes, Json | None]] = []
        self.framing = self._wire.framing(self._streams)
        self._content_type, self._passed = headers.get("content-type", ""), bytearray()
        self._retry_after: int | None = None
        with suppress(ValueError):  # absent, or a date
            self._retry_after = abs(int(headers.get("retry-after", "")))

    def feed(self, chunk: bytes, ended: bool = False) -> bytes:
        """What may go on to the framework now. Once any has, there is no other attempt."""
        self._unread += chunk
        answer, passed = self._answer, []
        quiet = time.monotonic() - self._quiet_since
        suspect = not self._sent and quiet < SUSPECT_SECONDS and self.request.is_suspect
        for frame, event in self.framing.split(self._unread, ended) if self.status == 200 else ():
            if event and event.get("error"):
                answer.error = json.dumps(event)
            elif event and self._wire.observe(event, answer):
                frame = self.framing.join(event)
            self._held.append((frame, event))
            if answer.spoke and not (
                suspect or answer.calls or answer.finish or answer.error or ended
            ):
                passed += self._held
                self._held, self._sent = [], True
        path = self._wire.text_path if self._calls.settings.join_text else ()
        ready = joined(passed, path, self.framing)
        if answer.thoughts:
            self._calls.think("".join(answer.thoughts))
            answer.thoughts.clear()
        # While a long call is held.
        if self._sent and quiet > HEARTBEAT_SECONDS and not ready and self._wire.heartbeat:
            ready += self.framing.join(self._wire.heartbeat)
        if ready:
            self._quiet_since = time.monotonic()
            self._passed += ready if self._calls.steps.keeps_replies else b""
        return ready

    def end(self) -> bytes | float:
        """At a response's end: the rest of it, or the seconds to wait before another attempt."""
        self.feed(b"", ended=True)
        answer, in_stream = self._answer, self.status == 200
        may_repeat = not (self._sent or self.call.step.replayed)
        if not in_stream or answer.error:
            text = answer.error or self._unread.decode(errors="replace")
            kind = refusals.classify(None if in_stream else self.status, text)
            has_begun = answer.calls or len(self._held) > OPENING_FRAMES or text.isidentifier()
            if kind == "invalid" and in_stream and has_begun:  # the last is a finish reason
                kind = "failed"
        elif answer.finish is None:
            is_empty = not (self._sent or any(event for _, event in self._held))
            kind, text = "failed" if is_empty else "busy", BROKEN_OFF
        elif answer.filtered and not answer.spoke:
            kind, text = "blocked", "The reply was filtered."
        elif answer.filtered and may_repeat and self.remedies.after_filtered_text():
            return 0
        else:
            rest = self._accept()
            if self._calls.steps.keeps_replies:
                self.call.step.reply = Response(self._content_type, bytes(self._passed + rest))
            return rest
        has_written = not answer.error and (answer.usage.output_tokens or answer.calls)
        of_prompt = answer.prompt_blocked or not has_written
        refusal = Refusal(kind, text, self.status, self._retry_after, of_prompt)
        self.call.step.refusals.append((self.status, text))
        is_under_way = kind in ("busy", "failed") or len(self._held) > OPENING_FRAMES
        may_have_acted = in_stream and is_under_way and not self._sent and acts(self._body)
        may_repeat = may_repeat and not may_have_acted
        if may_repeat and (wait := self.remedies.choose(refusal)) is not None:
            return wait
        kind = kind if kind == "busy" else self.remedies.cause or kind
        failure = refusals.as_error(kind, self._retry_after)
        if in_stream and (text is BROKEN_OFF or not failure):
            error = refusals.UnexplainedError if kind == "invalid" else ApiError
            failure = error("turn_failed", BROKEN_OFF)
        elif kind == "media" and (names := self.request.new_files):
            failure = unsupported(", ".join(names), "the model provider refused it")
        if kind == "invalid" and refusals.has_many_tools(self._body):
            failure = refusals.UnexplainedError("turn_failed", refusals.MAYBE_TOOLS)
        self._calls.failure = ApiError("turn_failed", MAY_HAVE_ACTED) if may_have_acted else failure
        if not in_stream:
            return bytes(self._unread)
        if self._sent:
            raise ConnectionError(text)
        self.status = 400
        return json.dumps({"message": text, "error": {"message": text, "code": 400}}).encode()

    def _accept(self) -> bytes:
        answer, request = self._answer, self.request
        changed = self._settle_calls()
        self.remedies.learn()
        if answer.filtered and BLOCKED in request.warnings:  # so the history was not the cause
            request.warnings.clear()
        elif not (answer.filtered and request.is_suspect):  # which would forget the cut
            request.keep(answer.usage.input_tokens)
        self.call.answered(answer, request.warnings)
        # Frameworks take a reply with no text that ends in any unusual way for a failure.
        if not changed and (answer.finish == "stop" or (answer.spoke and not answer.calls)):
            return b"".join(frame for frame, _ in self._held)
        return b"".join(
            b"".join(map(self.framing.join, self._wire.mend(event, answer))) if event else frame
            for frame, event in self._held
        )

    def _settle_calls(self) -> bool:
        """Give each call an id of its own, and keep unfinished ones from running."""
        answer, changed = self._answer, False
        calls = list(answer.calls.values())
        taken = self._calls.window.call_ids | self.request.call_ids if calls else set()
        known = iter(self.call.known_ids)
        for call in calls:
            before = dict(vars(call))
            if call.id or not self._wire.call_id.fullmatch(""):
                wanted = call.id or f"call_{secrets.token_hex(6)}"
                call.id = next(known, None) or distinct(wanted, taken)
                self._calls.window.call_ids.add(call.id)
            at_limit = answer.finish == "length" and call is calls[-1]
            whole = as_object(call.arguments) is not None and not (at_limit and call.parsed)
            if not whole:
                if at_limit or call.arguments.strip():
                    call.tool += UNFINISHED
                call.arguments, call.blanked = "{}", True
                self._calls.cut_calls += at_limit
            # A model that keeps running out of tokens in a call would only do so again.
            gives_up = at_limit and not whole and self._calls.cut_calls > 1
            call.dropped = answer.filtered or gives_up
            changed = changed or vars(call) != before
        return changed


def streams(url: str, body: Json) -> bool:
    return bool(body.get("stream")) or "stream" in url.rpartition("/")[2].lower()


def acts(body: Json) -> bool:
    """Whether the provider has a tool that it runs itself, unasked."""

    def is_acting(tool: Json) -> bool:
        kind = str(tool.get("type"))
        is_gated = kind == "mcp" and tool.get("require_approval", "always") == "always"
        is_local = (
            kind == "shell" and (tool.get("environment") or {}).get("type", "local") == "local"
        )
        return "mcpServers" in tool or (kind.startswith(ACTING) and not (is_gated or is_local))

    return bool(body.get("mcp_servers")) or any(map(is_acting, body.get("tools") or ()))


def consents(body: Json) -> set[str]:
    """The approvals that a request to the Responses API ends with."""
    items = body["input"] if isinstance(body.get("input"), list) else []
    answers = takewhile(lambda item: item.get("type", "").endswith(ANSWERS), reversed(items))
    return {item["approval_request_id"] for item in answers if item.get("approve")}
