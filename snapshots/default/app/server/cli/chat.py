"""`agent chat`: a streaming terminal client."""

import time
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2
import typer

from ..core.files import File
from ..core.loopback import skips_proxy
from .chat_files import save_files
from .chat_input import read_prompt, respond
from .chat_output import Printer, show

REJOIN_SECONDS = (0.2, 0.5, 1, 2, 4, 8, 15, 30)
GATEWAY_ERRORS = (502, 503, 504)


class Chat:
    def __init__(
        self, url: str, session_id: str | None, key: str | None, agent: str | None
    ) -> None:
        self._agent = agent
        self._url = url.rstrip("/") if "://" in url else f"http://{url}"
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._session_id = session_id or str(uuid.uuid4())
        self._path = f"/sessions/{quote(self._session_id, safe='').replace('.', '%2E')}"
        self._turn = 0
        self._approvals: list[dict[str, Any]] = []
        self._files: list[File] = []
        self._running: dict[str, Any] | None = None
        self._printer, self._last_id, self._ended = Printer(), "", False

    def run(self) -> int:
        try:
            direct = httpx2.HTTPTransport() if skips_proxy(httpx2.URL(self._url).host) else None
            with httpx2.Client(
                base_url=self._url, headers=self._headers, timeout=60, transport=direct
            ) as http:
                if problem := self._check_agent(http):
                    show(problem, "red")
                    return 1
                self._catch_up(http)
                show(f"Session {self._session_id}. Ctrl-C stops a reply; Ctrl-D leaves.", "cyan")
                show("/attach PATH adds a file to your next message; /detach removes it.", "cyan")
                while True:
                    self._exchange(http, None if self._running else self._next_request(http))
        except (EOFError, KeyboardInterrupt, typer.Abort):
            show("")
            return 0
        except httpx2.HTTPStatusError as error:
            show(_problem(error.response), "red")
        except (httpx2.TransportError, httpx2.InvalidURL):
            show(f"Cannot reach {self._url}. Start the server with: agent serve", "red")
        return 1

    def _check_agent(self, http: httpx2.Client) -> str | None:
        """What the server would say only after a message has been typed."""
        if self._agent is None:
            return None
        names = [each["name"] for each in http.get("/agents").raise_for_status().json()["agents"]]
        if self._agent not in names:
            return f"The server has no agent {self._agent!r}. It has: {', '.join(names)}"
        if (owner := self._session(http).get("agent", self._agent)) != self._agent:
            return f"This session belongs to the agent {owner!r}. Leave out --agent or --session."
        return None

    def _session(self, http: httpx2.Client) -> dict[str, Any]:
        response = http.get(self._path, params={"limit": 1})
        return {} if response.status_code == 404 else response.raise_for_status().json()

    def _catch_up(self, http: httpx2.Client) -> None:
        session = self._session(http)
        if self._turn and not session:
            show("The server no longer has this session. The next message begins anew.", "yellow")
        self._turn, self._approvals = session.get("turn", 0), session.get("approvals", [])
        self._running = session.get("running")

    def _next_request(self, http: httpx2.Client) -> dict[str, Any] | None:
        """None if someone else's answer has begun a turn."""
        while self._approvals:
            if answers := [*filter(None, map(respond, self._approvals))]:
                return {"approvals": answers}
            paused = self._turn
            self._catch_up(http)
            if self._turn != paused or not self._approvals:
                self._turn, self._running = paused, self._running or {"prompt": None}
                return None
        return read_prompt(self._files, lambda folder: save_files(http, self._path, folder))

    def _exchange(self, http: httpx2.Client, request: dict[str, Any] | None) -> None:
        """Start a turn, or with no request join the one that is running."""
        turn_before, was_mistaken = self._turn, False
        self._printer, self._last_id, self._ended = Printer(), "", False
        try:
            if request:
                was_mistaken = self._send(http, request) in (400, 403)
            elif self._running and (prompt := self._running["prompt"]):
                show(f"Joining the turn that is running: {prompt}", "yellow")
            if not self._ended:
                self._rejoin(http)
        except KeyboardInterrupt:
            stopped = http.post(f"{self._path}/cancel").json().get("cancelled")
            show("\nStopped." if stopped else "\nThe turn had already ended.", "yellow")
        if self._turn == turn_before:
            self._catch_up(http)
            # A pause that cannot be resumed must not be asked forever.
            if request and "approvals" in request and not was_mistaken:
                self._approvals = [each for each in self._approvals if each.get("role")]
        elif request and "files" in request:
            self._files.clear()
        self._running = None

    def _send(self, http: httpx2.Client, request: dict[str, Any]) -> int | None:
        """The status, unless the connection broke."""
        request |= {"session_id": self._session_id, "expect_turn": self._turn + 1, "stream": True}
        request["agent"] = self._agent
        try:
            with http.stream("POST", "/invocations", json=request) as response:
                self._receive(response)
                return response.status_code
        except httpx2.ConnectError:
            raise
        except httpx2.TransportError:
            return None

    def _rejoin(self, http: httpx2.Client) -> None:
        """Read the rest of the turn. The request is never sent again, since its tools may have run."""
        failures = 0
        while not self._ended:
            before = self._last_id
            try:
                if not (before or self._running or self._has_begun(http)):
                    show("\nThe connection broke, and the server is not running that turn.", "red")
                    return
                headers = {"Last-Event-ID": before} if before else {}
                with http.stream("GET", f"{self._path}/stream", headers=headers) as response:
                    if response.status_code not in GATEWAY_ERRORS:
                        failures = 0  # a proxy may cut a quiet stream any number of times
                        self._receive(response)
            except httpx2.TransportError:
                pass
            if self._ended:
                return
            if failures == len(REJOIN_SECONDS):
                show(f"\nGo on later with: agent chat --session {self._session_id}", "yellow")
                raise httpx2.ConnectError("the server did not come back")
            if failures == 1:
                show("\n[The connection broke. Trying to rejoin.]", "yellow")
            time.sleep(REJOIN_SECONDS[failures])
            failures += 1

    def _has_begun(self, http: httpx2.Client) -> bool:
        response = http.get(self._path, params={"limit": 1})
        if not response.is_success:
            return response.status_code != 404
        session = response.json()
        return bool(session.get("running") or session["turn"] > self._turn)

    def _receive(self, response: httpx2.Response) -> None:
        if response.is_error:
            response.read()
            show(_problem(response), "red")
            self._ended = True
            return
        for event in httpx2.EventSource(response, max_event_size=None):
            self._printer.add(frame := event.json())
            self._last_id = event.id
            match frame:
                case {"type": "done", "turn": turn, "approvals": approvals}:
                    self._ended, self._turn, self._approvals = True, turn, approvals
                case {"type": "error"}:
                    self._ended = True


def _problem(response: httpx2.Response) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return "{code}: {message}".format_map(response.json()["error"])
    return f"The server answered HTTP {response.status_code}."
