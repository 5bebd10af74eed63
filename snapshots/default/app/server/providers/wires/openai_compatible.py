"""Where other servers' Chat Completions differ from OpenAI's."""

import hashlib
from collections.abc import Callable, Iterator

from ...window.messages import Json, as_object
from ..contract import AFTER_RESULTS, Answer, text_of
from ..framing import ServerSent

KEPT = {"reasoning_content", "reasoning_details", "extra_content", "thinking", "tool_calls"}


class ChatStream(ServerSent):
    """`[DONE]` ends a reply that has no finish reason, unless it follows an error."""

    def __init__(self) -> None:
        self._last: Json = {}
        self._has_ended = False

    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        for frame, event in super().split(data, ended):
            if frame.startswith(b"error:"):  # llama.cpp
                event = {"error": frame.decode(errors="replace")}
            if event:
                reasons = (choice.get("finish_reason") for choice in event.get("choices") or ())
                self._last = event
                self._has_ended |= bool(event.get("error")) or any(reasons)
            elif self._last and not self._has_ended and b"[DONE]" in frame:
                stop = {"index": 0, "delta": {}, "finish_reason": "stop"}
                end = self._last | {"choices": [stop], "usage": None}
                end = end if self._last.keys() & {"choices", "usage"} else {"error": self._last}
                yield self.join(end), end
            yield frame, event


def keep_reasoning(said: Json, answer: Answer, streamed: bool) -> None:
    """Note what the server wants back with this reply. Frameworks drop it, or mangle it."""
    kept, parts = answer.reasoning, said.get("content")
    if isinstance(parts, str) and len(said) == 1:  # most pieces
        return
    thoughts = (part.get("thinking") for part in (parts if isinstance(parts, list) else ()))
    texts = {"reasoning_content": said.get("reasoning_content")}
    texts["thinking"] = "".join(map(text_of, thoughts))  # Mistral
    answer.think(texts["reasoning_content"] or texts["thinking"] or said.get("reasoning"))
    kept |= {name: kept.get(name, "") + text for name, text in texts.items() if text}
    if "signature" in str(said.get("extra_content")):  # Gemini
        kept["extra_content"] = said["extra_content"]
    for piece in said.get("tool_calls") or ():
        if extra := piece.get("extra_content"):
            place = list(answer.calls).index(piece["index"])
            kept.setdefault("tool_calls", {})[place] = {"extra_content": extra}
    for piece in said.get("reasoning_details") or ():  # OpenRouter
        details = kept.setdefault("reasoning_details", [])
        if streamed and details and _continues(piece, details[-1]):
            for name, value in piece.items():
                old = details[-1].get(name)
                is_text = name in ("text", "summary")
                details[-1][name] = (old or "") + (value or "") if is_text else old or value
        else:
            details.append(dict(piece))


def _continues(piece: Json, detail: Json) -> bool:
    """A text comes in pieces, and its signature after them."""
    is_alike = all(piece.get(name) == detail.get(name) for name in ("type", "index"))
    return is_alike and not _is_signed(detail)


def _is_signed(detail: Json) -> bool:
    return bool(detail.get("signature") or detail.get("data"))


def with_reasoning(item: Json, stored: str) -> Json:
    """An assistant's message, with what `keep_reasoning` noted of it."""
    kept = as_object(stored)
    if not (kept and kept.keys() <= KEPT):  # a stored session may have only this field's text
        kept = {"reasoning_content": stored}
    if thought := kept.pop("thinking", None):
        part = {"type": "thinking", "thinking": _parts(thought)}
        kept["content"] = [part, *_parts(item["content"])]
    if (extras := kept.pop("tool_calls", None)) and "tool_calls" in item:
        calls = enumerate(item["tool_calls"])
        kept["tool_calls"] = [call | extras.get(str(place), {}) for place, call in calls]
    # Claude refuses its own thinking with no signature, which some servers leave out of a stream.
    details = kept.pop("reasoning_details", ())
    if details := [d for d in details if _is_signed(d) or "anthropic" not in str(d.get("format"))]:
        kept["reasoning_details"] = details
    return item | kept


def _parts(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _each_message(change: Callable[[Json], Json]) -> Callable[[Json], Json]:
    return lambda body: body | {"messages": [change(item) for item in body["messages"]]}


def _with_max_tokens(body: Json) -> Json:
    return {name.replace("max_completion_", "max_"): value for name, value in body.items()}


def _without_stream_options(body: Json) -> Json:
    return {name: value for name, value in body.items() if name != "stream_options"}


def _without_name(item: Json) -> Json:
    """A teammate's name goes into its text."""
    plain = {name: value for name, value in item.items() if name != "name"}
    if item["role"] == "user" and (speaker := item.get("name") or "user") != "user":
        plain["content"] = [*_parts(f"{speaker} said:\n"), *_parts(item["content"])]
    return item if item["role"] == "tool" else plain


def _with_short_ids(item: Json) -> Json:
    def short(call_id: str) -> str:
        fits = len(call_id) == 9 and call_id.isalnum()
        return call_id if fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    if calls := item.get("tool_calls"):
        return item | {"tool_calls": [call | {"id": short(call["id"])} for call in calls]}
    return item | {"tool_call_id": short(item["tool_call_id"])} if item["role"] == "tool" else item


def _with_replies_to_results(body: Json) -> Json:
    items: list[Json] = []
    for item in body["messages"]:
        if item["role"] == "user" and items and items[-1]["role"] == "tool":
            items.append({"role": "assistant", "content": AFTER_RESULTS})
        items.append(item)
    return body | {"messages": items}


def _with_some_reasoning(item: Json) -> Json:
    """For a message that this model did not write."""
    lacks = item["role"] == "assistant" and not item.get("reasoning_content")
    return item | {"reasoning_content": " "} if lacks else item


DIALECTS: dict[str, Callable[[Json], Json]] = {
    # Mistral, also behind vLLM
    r"(body|argument supplied|unknown field)\W+max_completion_tokens": _with_max_tokens,
    r"(body|argument supplied|unknown field)\W+stream_options": _without_stream_options,
    r"\d\W+(user|assistant|system)\W+name": _each_message(_without_name),
    r"with a length of 9": _each_message(_with_short_ids),
    r"role \W*user\W* after role \W*tool": _with_replies_to_results,
    # DeepSeek and Kimi
    r"reasoning_content.*(must be passed back|is missing)": _each_message(_with_some_reasoning),
}
