import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Decoy(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.reached[self.path] = self.headers
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    do_GET = do_POST = do_CONNECT = answer


@pytest.fixture
def decoy():
    """Stands for a real provider, and for whatever else a tool calls."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Decoy) as server:
        server.reached, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
