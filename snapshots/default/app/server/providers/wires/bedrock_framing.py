"""Bedrock's binary streams."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator
from importlib import import_module

from ...window.messages import Json

STRING = 7  # a header's type


class EventStream:
    """An event is `{its name: its fields}`."""

    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        streams = import_module("botocore.eventstream")  # which Bedrock's clients all need
        while len(data) >= 4 and len(data) >= (length := int.from_bytes(data[:4])):
            frame = bytes(data[:length])
            del data[:length]
            buffer = streams.EventStreamBuffer()
            buffer.add_data(frame)
            message = buffer.next()
            if name := message.headers.get(":event-type"):
                yield frame, self._unwrap({name: json.loads(message.payload)})
            else:
                yield frame, {"error": f"{message.headers} {message.payload!r}"}

    def join(self, event: Json) -> bytes:
        [(name, fields)] = event.items()
        named = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            struct.pack(f">B{len(key)}sBH", len(key), key.encode(), STRING, len(value))
            + value.encode()
            for key, value in named.items()
        )
        payload = json.dumps(fields).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += zlib.crc32(frame).to_bytes(4) + headers + payload
        return frame + zlib.crc32(frame).to_bytes(4)

    def _unwrap(self, event: Json) -> Json:
        return event


class Chunks(EventStream):
    """InvokeModel wraps the model's own events."""

    def join(self, event: Json) -> bytes:
        data = base64.b64encode(json.dumps(event).encode()).decode()
        return super().join({"chunk": {"bytes": data}})

    def _unwrap(self, event: Json) -> Json:
        inner: Json = json.loads(base64.b64decode(event["chunk"]["bytes"]))
        return inner
