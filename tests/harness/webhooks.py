"""An owner's service that receives webhooks, and verifies them as the manual shows."""

import base64
import re
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.projects import ROOT
from tests.harness.servers import wait_for


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.variables = {
            "AGENT_WEBHOOK_URL": f"http://127.0.0.1:{self.server_port}/hook?token=of-the-receiver",
            "AGENT_WEBHOOK_SECRET": self.secret,
        }
        self.status, self.attempts = 204, []
        self.answering = threading.Event()
        self.answering.set()
        example, manual = {}, (ROOT / "docs/guides/long-job.md").read_text()
        exec(re.findall(r"```python\n(.*?)```", manual, re.S)[0], example)
        self.event_of = example["event_of"]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def of(self, session, status=None):
        """The attempts to tell of a session, each an event with its `id` and our `status`."""
        found = [it for it in self.attempts if it["data"]["session_id"] == session]
        return [it for it in found if status in (None, it["status"])]

    def wait(self, session, count=1, status=204):
        wait_for(lambda: len(self.of(session, status)) >= count, 60)
        return self.of(session, status)

    def handle_error(self, request, client_address):
        """As when the sender has been killed. One that is not verified is not recorded."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        event, status = (
            receiver.event_of(receiver.secret, body, dict(self.headers)),
            receiver.status,
        )
        receiver.attempts.append(event | {"id": self.headers["webhook-id"], "status": status})
        receiver.answering.wait(60)
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass
