"""A streamed turn in each server's own API. Each gives the reply's text as it comes."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from typing import Any
from urllib.parse import urlencode

from benchmarks.contenders import texts

Wire = Callable[[int, str, str], Iterator[str]]
"""From a port, a session and a prompt."""


@contextmanager
def _post(
    port: int, path: str, body: str, kind: str = "application/json"
) -> Iterator[HTTPResponse]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, body.encode(), {"Content-Type": kind})
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"the turn was refused: {response.read()!r}")
        yield response


def _events(response: HTTPResponse, wanted: bytes, failure: bytes) -> Iterator[Any]:
    name = b""
    for line in response:
        if line.startswith(b"event:"):
            name = line.removeprefix(b"event:").strip()
        elif line.startswith(b"data:") and name == wanted:
            yield json.loads(line.removeprefix(b"data:"))
        elif line.startswith(b"data:") and name == failure:
            raise RuntimeError(f"the turn failed: {line!r}")


def ours(port: int, session: str, prompt: str) -> Iterator[str]:
    body = json.dumps({"prompt": prompt, "session_id": session, "stream": True})
    with _post(port, "/invocations", body) as response:
        yield from texts(response)


def agent_os(port: int, session: str, prompt: str) -> Iterator[str]:
    body = urlencode({"message": prompt, "session_id": session, "stream": "true"})
    with _post(port, "/agents/agent/runs", body, "application/x-www-form-urlencoded") as response:
        yield from (event["content"] for event in _events(response, b"RunContent", b"RunError"))


def langgraph_api(port: int, session: str, prompt: str) -> Iterator[str]:
    body = {
        "assistant_id": "agent",
        "input": {"messages": [{"role": "user", "content": prompt}]},
        "stream_mode": ["messages-tuple"],  # only the new text, where `messages` repeats the rest
        "if_not_exists": "create",
    }
    with _post(port, f"/threads/{session}/runs/stream", json.dumps(body)) as response:
        yield from (message["content"] for message, _ in _events(response, b"messages", b"error"))
