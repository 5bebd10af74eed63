"""An MCP server with no SDK, which can say and do what an SDK would not let it.

It speaks the protocol with sessions: over HTTP from a thread, or on stdio when it is run.
"""

import json
import os
import secrets
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPENING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "by hand", "version": "1"},
}
UNKNOWN = {"error": {"code": -32601, "message": "Method not found"}}


def tool(name, schema=None, **fields):
    return {"name": name, "inputSchema": {"type": "object"} if schema is None else schema} | fields


def says(text):
    return {"result": {"content": [{"type": "text", "text": text}]}}


@dataclass
class Http:
    """An answer with another status. With none, the socket is closed."""

    status: int | None
    message: dict = field(default_factory=dict)
    is_cut: bool = False


class ByHand:
    """The tool `reply` answers with its argument `answer`, and `wait` when `finish` is set."""

    def __init__(self):
        self.pages = {None: {"tools": [tool("reply"), tool("wait")]}}
        self.faults = {}
        """By method, what to answer the next requests with."""
        self.opening, self.forgotten = OPENING, Http(404)
        self.sessions, self.requests = set(), []
        self.finish = threading.Event()

    def lists(self, *tools):
        self.pages = {None: {"tools": list(tools)}}

    def got(self, method):
        return [params for name, params, _ in self.requests if name == method]

    def answer(self, message, headers):
        method, params = message["method"], message.get("params", {})
        if method not in ("initialize", "server/discover"):
            if headers.get("mcp-session-id") not in self.sessions:
                return self.forgotten
            if "id" not in message:
                return Http(202)
        self.requests.append((method, params, headers))
        if self.faults.get(method):
            return self.faults[method].pop(0)
        if method == "initialize":
            return {"result": self.opening}
        if method == "tools/list":
            page = self.pages.get(params.get("cursor"))
            return {"result": page} if page else {"error": {"code": -32602, "message": "cursor"}}
        if method != "tools/call":
            return UNKNOWN
        if params["name"] == "wait":
            self.finish.wait(60)
        return params["arguments"].get("answer") or says("finished")

    @contextmanager
    def serving(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["content-length"])))
                answer = server.answer(message, self.headers)
                answer = answer if isinstance(answer, Http) else Http(200, answer)
                if not answer.status:
                    return
                body = json.dumps({"jsonrpc": "2.0", "id": message.get("id")} | answer.message)
                self.send_response(answer.status)
                if message["method"] == "initialize":
                    server.sessions.add(session := secrets.token_hex(4))
                    self.send_header("Mcp-Session-Id", session)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body) + answer.is_cut))
                self.end_headers()
                self.wfile.write(body.encode())

            def do_DELETE(self):
                server.sessions.discard(self.headers["mcp-session-id"])
                self.send_response(204)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, *arguments):
                if not isinstance(sys.exception(), ConnectionError):  # a cancelled call's
                    super().handle_error(*arguments)

        with Listener(("127.0.0.1", 0), Handler) as self.listener:
            self.url = f"http://127.0.0.1:{self.listener.server_port}/mcp"
            threading.Thread(target=self.listener.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                self.finish.set()
                self.listener.shutdown()


def on_stdio():
    """It does one thing at a time. Its tool `run` answers with `text`, or else with its pid."""
    print("Starting up...", flush=True)
    for message in map(json.loads, sys.stdin):
        given = message.get("params", {}).get("arguments", {})
        while not os.path.exists(given.get("until", ".")):
            time.sleep(0.01)
        answer = {
            "initialize": {"result": OPENING},
            "tools/list": {"result": {"tools": [tool("run")]}},
            "tools/call": says(given.get("text", str(os.getpid()))),
        }.get(message["method"], UNKNOWN)
        if "id" in message:
            line = json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer).encode()
            os.write(1, line.replace(b"<e9>", b"\xe9").replace(b"<half>", rb"\ud83d") + b"\n")


if __name__ == "__main__":
    on_stdio()
