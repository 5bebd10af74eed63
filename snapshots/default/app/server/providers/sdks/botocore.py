"""Bedrock's signed bodies, and botocore's own HTTP. The owner's client has imported it by now."""

import io
import threading
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch
from .. import transport
from ..calls import ticket

ADD_AUTH = Patch("botocore.auth:SigV4Auth.add_auth", "self request")
SEND = Called("botocore.endpoint:Endpoint._send", "self request")
MESSAGES = "botocore.awsrequest"
_REGISTERING = threading.Lock()  # a handler that is there twice would send twice


def note_signers(auth: Any) -> None:
    """LiteLLM and Anthropic's SDK sign with this class and send with httpx, so no event tells."""
    if any(ADD_AUTH.problems()):
        return

    @wraps(original := auth.SigV4Auth.add_auth)
    def add_auth(self: Any, request: Any) -> None:
        original(self, request)
        _note_signer(request, partial(original, self))

    auth.SigV4Auth.add_auth = add_auth


def watch_clients(clients: Any) -> None:
    """Whenever a client was made, its first model call passes here. aiobotocore's do not."""
    if any(SEND.problems()) or not hasattr(clients.BaseClient, "_make_api_call"):
        return

    @wraps(original := clients.BaseClient._make_api_call)
    def call(client: Any, *arguments: Any, **named: Any) -> Any:
        if ticket() and client.meta.service_model.service_name == "bedrock-runtime":
            _listen(client)
        return original(client, *arguments, **named)

    clients.BaseClient._make_api_call = call


def _listen(client: Any) -> None:
    """After the owner's own handlers."""
    with _REGISTERING:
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


def _note_signer(request: Any, add_auth: Callable[[Any], None]) -> None:
    proof = request.headers.get("Authorization", "")
    names = proof.partition("SignedHeaders=")[2].partition(",")[0].split(";")

    def sign(url: str, headers: transport.Headers, body: bytes) -> transport.Headers:
        headers.pop("x-amz-content-sha256", None)  # which a signer would trust
        covered = {name: headers[name] for name in names if name in headers}
        again = import_module(MESSAGES).AWSRequest("POST", url, covered, body)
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
        whole = io.BytesIO(b"".join(chunks))
        raw = import_module("urllib3").HTTPResponse(whole, preload_content=False)
    return import_module(MESSAGES).AWSResponse(request.url, exchange.status, headers, raw)


def _close(raw: Any) -> None:
    if not raw.closed:  # one that was read to its end has given its connection back
        raw.close()
