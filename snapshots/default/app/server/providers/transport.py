"""Passes the model calls that httpx and httpx2 send through an Exchange.

Several frameworks make their HTTP client themselves and take no transport, so this wraps the
classes' public `send`. A request that is made under no ticket is sent as before.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from ..core.steps import Response
from ..window.messages import as_object
from .bursts import Arrivals, BlockingArrivals
from .calls import ModelCall, ticket
from .exchange import Exchange
from .loops import sent_from
from .wires import WIRES

Headers = dict[str, str]
NO_TIME = timedelta()  # the SDKs read `elapsed`, which only a real transport sets
OF_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")
SIGNED = re.compile(r"signature|digest|sha256|md5", re.I)


def hook(httpx: Any) -> None:
    _hook_async(httpx)
    _hook_sync(httpx)


def exchange_for(
    url: str, headers: Mapping[str, str], read_body: Callable[[], bytes], retries: bool
) -> Exchange | None:
    if not (call := ticket()):
        return None
    proof = headers.get("authorization", "")
    names = [*headers, *re.findall(r"\b(\w+)=[^=]", proof)]
    if proof not in call.signers and any(map(SIGNED.search, names)):
        return None  # it could not be signed again
    url = url.partition("?")[0]
    for wire in WIRES:
        if wire.path.search(url) and (body := as_object(read_body())) and wire.takes(body):
            call.check_files(wire.media_types)
            exchange = (call.calls.exchange or Exchange)(call, wire, url, body, retries)
            if call.calls.record:
                exchange = call.tape = call.calls.record(exchange, wire, url, body)
            return exchange
    return None


def signed(call: ModelCall, url: str, given: Mapping[str, str], body: bytes) -> Headers:
    headers = passed_on(given) | {"content-length": str(len(body))}
    sign: Any = call.signers.get(headers.get("authorization", ""))
    return sign(url, headers, body) if sign else headers


def passed_on(headers: Mapping[str, str]) -> Headers:
    return {
        name.lower(): value for name, value in headers.items() if name.lower() not in OF_THE_BODY
    }


def relay(
    exchange: Exchange,
    send: Callable[[bytes], tuple[int, Any, Iterator[bytes], Callable[[], None]]],
) -> tuple[Headers, Iterator[bytes], Callable[[], None]]:
    """For blocking clients. `send` gives a status, headers, the body and a way to close it."""
    while True:
        exchange.call.block()
        if isinstance(body := exchange.attempt(), Response):
            status, headers = 200, {"content-type": body.content_type}
            chunks: Iterator[bytes] = iter([body.body])
            close: Callable[[], None] = lambda: None  # noqa: E731
        else:
            status, headers, chunks, close = send(body)
        exchange.open(status, headers)
        try:
            first = next(filter(None, map(exchange.feed, chunks)), None)
        except BaseException:
            close()
            raise
        if first:
            if exchange.call.calls.settings.join_text:
                arrivals = BlockingArrivals(chunks, close)
                chunks, close = iter(arrivals), arrivals.close
            return passed_on(headers), _rest(exchange, first, chunks), close
        close()
        if isinstance(outcome := exchange.end(), bytes):
            exchange.call.block()
            return passed_on(headers), iter([outcome]), close
        time.sleep(outcome)


def _rest(exchange: Exchange, first: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield first
    yield from filter(None, map(exchange.feed, chunks))
    if isinstance(last := exchange.end(), bytes):
        exchange.call.block()
        yield last


def _exchange_of(request: Any) -> Exchange | None:
    # OpenAI's and Anthropic's SDKs send this header.
    retries = "x-stainless-retry-count" in request.headers
    return exchange_for(str(request.url), request.headers, lambda: request.content, retries)


def _with_body(exchange: Exchange, request: Any, body: bytes) -> Any:
    headers = signed(exchange.call, str(request.url), request.headers, body)
    return type(request)(
        request.method, request.url, headers=headers, content=body, extensions=request.extensions
    )


def _hook_sync(httpx: Any) -> None:
    original = httpx.Client.send

    def send(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if not (exchange := _exchange_of(request)):
            return original(client, request, stream=stream, **options)

        def once(body: bytes) -> tuple[int, Any, Iterator[bytes], Callable[[], None]]:
            sent = original(client, _with_body(exchange, request, body), stream=True, **options)
            return sent.status_code, sent.headers, sent.iter_bytes(), sent.close

        headers, chunks, close = relay(exchange, once)
        response = httpx.Response(exchange.status, headers=headers, content=chunks, request=request)
        response.stream.close, response.elapsed = close, NO_TIME
        if not stream:
            response.read()
        return response

    httpx.Client.send = send


def _hook_async(httpx: Any) -> None:
    original = httpx.AsyncClient.send

    async def rest(exchange: Exchange, first: bytes, chunks: Arrivals) -> AsyncIterator[bytes]:
        if exchange.call.calls.settings.join_text:
            chunks.gather()
        yield first
        async for chunk in chunks:
            if ready := exchange.feed(chunk):
                yield ready
        if isinstance(last := exchange.end(), bytes):
            await exchange.call.wait()
            yield last

    async def whole(body: bytes) -> AsyncIterator[bytes]:
        yield body

    async def close(chunks: Arrivals, sent: Any) -> None:
        await chunks.stop()
        await sent.aclose()

    async def send(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if not (exchange := _exchange_of(request)):
            return await original(client, request, stream=stream, **options)
        while True:
            await exchange.call.wait()
            if isinstance(body := exchange.attempt(), Response):
                kind = {"content-type": body.content_type}
                sent = httpx.Response(200, headers=kind, content=body.body)
            else:
                sending = partial(original, client, stream=True, **options)
                changed = _with_body(exchange, request, body)
                sent = await sent_from(exchange.call.calls.loop, sending, changed)
            exchange.open(sent.status_code, sent.headers)
            chunks, first = Arrivals(sent.aiter_bytes()), b""
            try:
                while not first and (chunk := await anext(chunks, None)) is not None:
                    first = exchange.feed(chunk)
            finally:
                if not first:
                    await close(chunks, sent)
            outcome = rest(exchange, first, chunks) if first else exchange.end()
            if not isinstance(outcome, int | float):
                break
            await asyncio.sleep(outcome)
        if not first:
            await exchange.call.wait()
        headers = passed_on(sent.headers)
        if stream and isinstance(outcome, bytes):
            outcome = whole(outcome)  # or it counts as read, and an SDK's span ends with no tokens
        response = httpx.Response(
            exchange.status, headers=headers, content=outcome, request=request
        )
        response.elapsed = NO_TIME
        if first:
            response.stream.aclose = partial(close, chunks, sent)
        if not stream:
            await response.aread()
        return response

    httpx.AsyncClient.send = send
