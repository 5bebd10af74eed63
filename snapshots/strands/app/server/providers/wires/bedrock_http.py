"""How Bedrock differs below its formats: binary streams, signed bodies, and botocore's own HTTP."""

import base64
import io
import json
import struct
import zlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.eventstream import EventStreamBuffer
from botocore.httpsession import URLLib3Session
from urllib3 import HTTPResponse

from ...core.patches import Patch, verify
from ...window.messages import Json
from .. import transport
from ..calls import ModelCall, ticket

RELIED_ON = [
    Patch("botocore.auth:SigV4Auth.add_auth", "self request"),
    Patch("botocore.httpsession:URLLib3Session.send", "self request"),
]
STRING = 7  # a header's type


class EventStream:
    """An event is `{its name: its fields}`."""

    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        while len(data) >= 4 and len(data) >= (length := int.from_bytes(data[:4])):
            frame = bytes(data[:length])
            del data[:length]
            buffer = EventStreamBuffer()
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


def install() -> None:
    verify("botocore", RELIED_ON)
    transport.SIGNERS.append(_sign_again)
    SigV4Auth.add_auth, URLLib3Session.send = _add_auth, _send


_original_add_auth, _original_send = SigV4Auth.add_auth, URLLib3Session.send


def _add_auth(signer: Any, request: Any) -> None:
    """Every Bedrock client signs with botocore, so its signer can sign the changed body too."""
    _original_add_auth(signer, request)
    if call := ticket():
        call.signers[request.headers["Authorization"]] = signer


def _sign_again(
    call: ModelCall, url: str, headers: transport.Headers, body: bytes
) -> transport.Headers:
    given = headers.get("authorization", "")
    if not (signer := call.signers.get(given)):
        return headers  # an API key
    names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    request = AWSRequest("POST", url, {n: headers[n] for n in names if n in headers}, body)
    _original_add_auth(signer, request)
    return headers | {name.lower(): value for name, value in request.headers.items()}


def _send(session: Any, request: Any) -> Any:
    if not (exchange := transport.exchange_for(request.url, lambda: request.body, retries=True)):
        return _original_send(session, request)
    given = {n: v.decode() if isinstance(v, bytes) else v for n, v in request.headers.items()}

    def once(body: bytes) -> Any:
        request.headers = transport.signed(exchange.call, request.url, given, body)
        request.body = body
        sent = _original_send(session, request)
        chunks = sent.raw.stream() if request.stream_output else iter([sent.content])
        return sent.status_code, sent.headers, chunks, lambda: _close(sent.raw)

    headers, chunks, close = transport.relay(exchange, once)
    raw: Any = SimpleNamespace(stream=lambda: chunks, close=close)
    if request.url.endswith("/invoke"):  # its caller reads the body as a file
        raw = HTTPResponse(io.BytesIO(b"".join(chunks)), preload_content=False)
    return AWSResponse(request.url, exchange.status, headers, raw)


def _close(raw: Any) -> None:
    if not raw.closed:  # one that was read to its end has given its connection back
        raw.close()
