"""Takes providers' requests to the scripted model, just before a library would connect.

Variables cannot do that: a client may have its address in the code, or be older than they are.
"""

import http.client
import json
import socket
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any
from urllib.parse import urlsplit

from ..server.core.importing import when_imported
from . import traffic

Target = Callable[[str, str, Any, object], str | None]


@cache
def install(scripted: str) -> None:
    def target(method: str, url: str, headers: Any, body: object) -> str | None:
        path = traffic.scripted_path(method, url, headers or {}, body)
        return path and scripted + path

    for name, hook in {
        "httpx": _httpx,
        "httpx2": _httpx,
        "urllib3": _urllib3,  # for requests and botocore
        "aiohttp": _aiohttp,
    }.items():
        when_imported(name, partial(hook, target))
    _urllib(target)
    # The scripted model speaks only HTTP.
    when_imported("websockets.client", _websockets)
    when_imported("grpc", _grpc)
    _refuse_hosts(socket, "getaddrinfo", "host")


def _httpx(target: Target, httpx: Any) -> None:
    """A test client or a mock has another transport, and is left alone."""

    def hook(transport: Any, name: str) -> None:
        @wraps(original := getattr(transport, name))
        def handle(self: Any, request: Any) -> Any:
            body = None
            with suppress(httpx.RequestNotRead):  # an upload
                body = request.content
            if url := target(request.method, str(request.url), request.headers, body):
                self = transport(verify=False)  # with no proxy, and no certificates to load
                headers = {"connection": "close"}
                request = httpx.Request(request.method, url, headers=headers, content=body)
            return original(self, request)

        setattr(transport, name, handle)

    hook(httpx.HTTPTransport, "handle_request")
    hook(httpx.AsyncHTTPTransport, "handle_async_request")


def _urllib3(target: Target, urllib3: Any) -> None:
    @wraps(original := urllib3.HTTPConnectionPool.urlopen)
    def urlopen(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *a: Any, **k: Any
    ) -> Any:
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        whole = f"{pool.scheme}://{host}{url}" if url.startswith("/") else url
        if new := target(method, whole, headers, body):
            pool, url = urllib3.connection_from_url(new), urlsplit(new).path
        return original(pool, method, url, body, headers, *a, **k)

    urllib3.HTTPConnectionPool.urlopen = urlopen


def _aiohttp(target: Target, aiohttp: Any) -> None:
    @wraps(original := aiohttp.ClientSession._request)
    async def request(session: Any, method: str, str_or_url: Any, **named: Any) -> Any:
        body = named.get("data")
        if named.get("json") is not None:
            body = json.dumps(named["json"], default=str)
        headers = {**session.headers, **dict(named.get("headers") or {})}
        if url := target(method, str(session._build_url(str_or_url)), headers, body):
            str_or_url, named = url, named | {"proxy": None, "server_hostname": None}
        return await original(session, method, str_or_url, **named)

    aiohttp.ClientSession._request = request


def _urllib(target: Target) -> None:
    handler: Any = urllib.request.AbstractHTTPHandler

    @wraps(original := handler.do_open)
    def do_open(self: Any, connection: Any, request: Any, **named: Any) -> Any:
        method, headers = request.get_method(), dict(request.header_items())
        if not (url := target(method, request.full_url, headers, request.data)):
            return original(self, connection, request, **named)
        direct = urllib.request.Request(url, request.data, headers, method=method)
        direct.timeout = request.timeout
        return original(self, http.client.HTTPConnection, direct)

    handler.do_open = do_open


def _websockets(client: Any) -> None:
    @wraps(original := client.ClientProtocol.send_request)
    def send_request(self: Any, request: Any) -> None:
        url = f"//{request.headers['Host']}{request.path}"
        if traffic.is_for_provider(url, dict(request.headers.raw_items())):
            raise traffic.refusal(url)
        original(self, request)

    client.ClientProtocol.send_request = send_request


def _grpc(grpc: Any) -> None:
    for module in grpc, grpc.aio:
        _refuse_hosts(module, "secure_channel", "target")


def _refuse_hosts(module: Any, function: str, parameter: str) -> None:
    @wraps(original := getattr(module, function))
    def checked(*arguments: Any, **named: Any) -> Any:
        given = arguments[0] if arguments else named.get(parameter)
        host = str(given.decode() if isinstance(given, bytes) else given).rpartition("/")[2]
        if traffic.HOSTS.fullmatch(host.partition(":")[0]):
            raise traffic.refusal(f"//{host}")
        return original(*arguments, **named)

    setattr(module, function, checked)
