"""How Bedrock differs below its formats: binary streams, signed bodies, and botocore's own HTTP."""

import base64
import gc
import io
import json
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from botocore import register_initializer
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.client import BaseClient
from botocore.eventstream import EventStreamBuffer
from botocore.httpsession import URLLib3Session
from botocore.session import Session
from urllib3 import HTTPResponse

from ...core.patches import Called, Patch, verify
from ...window.messages import Json
from .. import transport
from ..calls import ticket

RELIED_ON = [
    Patch("botocore.auth:SigV4Auth.add_auth", "self request"),
    Called("botocore.endpoint:Endpoint._send", "self request"),
]
SERVICE = "bedrock-runtime"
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
    SigV4Auth.add_auth = _add_auth
    register_initializer(_watch)
    for made in gc.get_objects():  # by the owner's files, as they were imported
        if issubclass(type(made), Session):
            _watch(made)
        elif issubclass(type(made), BaseClient):
            _listen(made)


def _watch(session: Any) -> None:
    def extend(base_classes: list[type], **_: Any) -> None:
        base_classes.insert(0, _Listening)

    session.register(f"creating-client-class.{SERVICE}", extend, unique_id=__name__)


class _Listening:
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        _listen(self)


def _listen(client: Any) -> None:
    """After the owner's own handlers. aiobotocore's clients, which do not block, are left alone."""
    is_bedrocks = client.meta.service_model.service_name == SERVICE
    if is_bedrocks and isinstance(client._endpoint.http_session, URLLib3Session):
        for event, handler in (
            ("before-sign", _before_sign),
            ("request-created", _once_signed),
            ("before-send", partial(_send, client._endpoint._send)),
        ):
            client.meta.events.register_last(event, handler, unique_id=f"{__name__}.{event}")


def _before_sign(request: Any, request_signer: Any, signature_version: Any, **given: Any) -> None:
    """botocore picks the signer's class, which is another one where awscrt is installed."""
    chosen = request.context.get("signing", {})
    request.context[__name__] = partial(
        request_signer.get_auth_instance,
        chosen.get("signing_name") or given["signing_name"],
        chosen.get("region") or given["region_name"],
        signature_version,
        request_credentials=chosen.get("request_credentials"),
    )


def _once_signed(request: Any, **_: Any) -> None:
    _note_signer(request, lambda again: request.context[__name__]().add_auth(again))


_original_add_auth = SigV4Auth.add_auth


def _add_auth(self: Any, request: Any) -> None:
    """LiteLLM and Anthropic's SDK sign with this class and send with httpx, so no event tells."""
    _original_add_auth(self, request)
    _note_signer(request, partial(_original_add_auth, self))


def _note_signer(request: Any, add_auth: Callable[[Any], None]) -> None:
    proof = request.headers.get("Authorization", "")
    names = proof.partition("SignedHeaders=")[2].partition(",")[0].split(";")

    def sign(url: str, headers: transport.Headers, body: bytes) -> transport.Headers:
        headers.pop("x-amz-content-sha256", None)  # which a signer would trust
        again = AWSRequest("POST", url, {n: headers[n] for n in names if n in headers}, body)
        add_auth(again)
        return headers | {name.lower(): value for name, value in again.headers.items()}

    if "host" in names and (call := ticket()):  # and so no API key
        call.signers[proof] = sign


def _send(send: Callable[[Any], Any], request: Any, **_: Any) -> Any:
    given = {
        name.lower(): value.decode() if isinstance(value, bytes) else value
        for name, value in request.headers.items()
    }
    if not (exchange := transport.exchange_for(request.url, given, lambda: request.body, True)):
        return None  # botocore sends it

    def once(body: bytes) -> Any:
        request.headers = transport.signed(exchange.call, request.url, given, body)
        request.body = body
        sent = send(request)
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
