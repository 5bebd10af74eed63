"""A loopback relay that records what llama-server is sent and what it answers, and changes neither."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


@dataclass
class Exchange:
    request: dict
    status: int
    reply: bytes = b""

    @property
    def messages(self):
        """(role, text) of what the model received, less the instructions."""
        every = [(one["role"], _text(one.get("content"))) for one in self.request["messages"]]
        return [(role, text) for role, text in every if role not in ("system", "developer")]

    @property
    def chunks(self):
        lines = self.reply.splitlines()
        return [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]

    @property
    def text(self):
        deltas = (choice["delta"] for chunk in self.chunks for choice in chunk["choices"])
        return "".join(delta.get("content") or "" for delta in deltas)

    @property
    def tokens(self):
        """llama-server's own counts, which it sends whether or not the client asked for usage."""
        counts = self.chunks[-1]["timings"]
        return Tokens(
            counts["cache_n"] + counts["prompt_n"], counts["cache_n"], counts["predicted_n"]
        )

    @property
    def overflowed(self):
        return self.status == 400 and b'"exceed_context_size_error"' in self.reply


@dataclass
class Tokens:
    input: int
    cached: int
    output: int


def _text(content):
    return "".join(part["text"] for part in content) if isinstance(content, list) else content


class Relay(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exchanges = []

    def take(self):
        """The exchanges since the last call."""
        taken, self.exchanges = self.exchanges, []
        return taken


class _Handler(BaseHTTPRequestHandler):
    # As HTTP/1.1 in chunks, so that a stream which breaks off looks broken to the client too.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {"Content-Type": self.headers["Content-Type"], "Connection": "close"}
        with self.server.upstream.stream("POST", self.path, content=body, headers=headers) as reply:
            self.server.exchanges.append(exchange := Exchange(json.loads(body), reply.status_code))
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for piece in reply.iter_bytes():
                exchange.reply += piece
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


@contextmanager
def relaying(url):
    upstream = httpx2.Client(base_url=url, timeout=120, trust_env=False)
    with upstream, Relay(upstream) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()
