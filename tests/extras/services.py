"""What the extras talk to, on loopback."""

import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.harness import free_port, render, wait_for

MCP_SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


def with_extras(framework="strands", store="memory"):
    """All the extras at once, so that tests share one environment for each framework."""
    return render(framework, store, extras=("chat-page", "jwt", "mcp", "telemetry"))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def http_server(answer):
    """Yields the URL of a server that replies with `answer(body)`: a status and bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Collector:
    """Give it to `http_server`, and it takes OTLP."""

    def __init__(self):
        self.spans = []
        self.raw = b""

    def __call__(self, body):
        self.raw += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return 200, b""

    def turn(self, session):
        """Waits for the span of the session's first turn."""

        def found():
            turns = (span for span in self.spans if span.name == "turn")
            return [span for span in turns if attributes(span)["gen_ai.conversation.id"] == session]

        return wait_for(found)[0]

    def below(self, parent):
        children = [span for span in self.spans if span.parent_span_id == parent.span_id]
        return children + [span for child in children for span in self.below(child)]


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


class HttpMcpServer:
    def __init__(self, *options):
        self._port, self._options, self._process = free_port(), options, None
        self.url = f"http://127.0.0.1:{self._port}/mcp"

    def start(self):
        command = [sys.executable, MCP_SCRIPT, str(self._port), *self._options]
        self._process = subprocess.Popen(command)
        wait_for(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None
        with suppress(httpx2.TransportError):
            return httpx2.get(self.url.removesuffix("mcp"), trust_env=False)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
