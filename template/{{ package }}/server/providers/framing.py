"""Responses as events: server-sent ones, or a single JSON body."""

import json
import re
from collections.abc import Iterator

from ..window.messages import Json, as_object
from .contract import Framing

FRAME_END = re.compile(rb"\n\r?\n")
DATA = re.compile(rb"^data: ?(.*)$", re.M)


class ServerSent:
    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        while data and ((end := FRAME_END.search(data)) or ended):
            frame = bytes(data[: end.end() if end else None])
            del data[: len(frame)]
            text = b"\n".join(DATA.findall(frame))
            yield frame, as_object(text) if b"{" in text else None  # not `[DONE]`, or a comment

    def join(self, event: Json) -> bytes:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()


class Whole:
    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        if ended:
            yield bytes(data), as_object(bytes(data))

    def join(self, event: Json) -> bytes:
        return json.dumps(event).encode()


def usual_framing(streamed: bool) -> Framing:
    return ServerSent() if streamed else Whole()
