"""`agent chat`: a streaming terminal client."""

import json
import re
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2
import typer

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str, color: str | None = None, end: str = "\n") -> None:
    # A model's text must not be able to drive the terminal.
    typer.secho(CONTROL_CHARACTERS.sub("", text) + end, fg=color, nl=False)


class Chat:
    def __init__(self, url: str, session_id: str | None, key: str | None) -> None:
        self._url = url.rstrip("/") if "://" in url else f"http://{url}"
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._session_id = session_id or str(uuid.uuid4())
        self._path = f"/sessions/{quote(self._session_id, safe='').replace('.', '%2E')}"
        self._turn = 0
        self._approvals: list[dict[str, Any]] = []

    def run(self) -> int:
        try:
            with httpx2.Client(base_url=self._url, headers=self._headers, timeout=60) as http:
                self._catch_up(http)
                show(f"Session {self._session_id}. Ctrl-C stops a reply; Ctrl-D leaves.", "cyan")
                while True:
                    self._exchange(http, self._next_request())
        except (EOFError, KeyboardInterrupt, typer.Abort):
            show("")
            return 0
        except httpx2.HTTPStatusError as error:
            show(_problem(error.response), "red")
        except (httpx2.TransportError, httpx2.InvalidURL):
            show(f"Cannot reach {self._url}. Start the server with: agent serve", "red")
        return 1

    def _catch_up(self, http: httpx2.Client) -> None:
        response = http.get(self._path)
        session = {} if response.status_code == 404 else response.raise_for_status().json()
        if self._turn and not session:
            show("The server no longer has this session. The next message begins anew.", "yellow")
        self._turn, self._approvals = session.get("turn", 0), session.get("approvals", [])

    def _next_request(self) -> dict[str, Any]:
        if self._approvals:
            return {"approvals": [_decide(approval) for approval in self._approvals]}
        while not (prompt := input("you> ")).strip():
            pass
        return {"prompt": prompt.encode(errors="replace").decode()}

    def _exchange(self, http: httpx2.Client, request: dict[str, Any]) -> None:
        request |= {"session_id": self._session_id, "expect_turn": self._turn + 1, "stream": True}
        turn_before = self._turn
        try:
            with http.stream("POST", "/invocations", json=request) as response:
                if response.is_error:
                    response.read()
                    show(_problem(response), "red")
                else:
                    for line in response.iter_lines():
                        if line.startswith("data: "):
                            self._handle(json.loads(line.removeprefix("data: ")))
        except KeyboardInterrupt:
            stopped = http.post(f"{self._path}/cancel").json().get("cancelled")
            show("\nStopped." if stopped else "\nThe turn had already ended.", "yellow")
        if self._turn == turn_before:
            self._catch_up(http)
            if "approvals" in request:  # a pause that cannot be resumed must not be asked forever
                self._approvals = []

    def _handle(self, frame: Any) -> None:
        if isinstance(frame, str):
            show(frame, end="")
        elif frame["type"] == "tool_call":
            show(f"[{_signature(frame)}]", "cyan")
        elif frame["type"] == "tool_result":
            show(f"[-> {frame['result']}]", "cyan")
        elif frame["type"] == "error":
            show(f"\n{frame['code']}: {frame['error']}", "red")
        elif frame["type"] == "done":
            self._turn, self._approvals = frame["turn"], frame["approvals"]
            show("\n".join(["", *frame.get("warnings", [])]), "yellow")


def _signature(call: dict[str, Any]) -> str:
    return f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}"


def _decide(approval: dict[str, Any]) -> dict[str, Any]:
    question = CONTROL_CHARACTERS.sub("", f"Allow {_signature(approval)}?")
    return {"id": approval["id"], "approved": typer.confirm(question)}


def _problem(response: httpx2.Response) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return "{code}: {message}".format_map(response.json()["error"])
    return f"The server answered HTTP {response.status_code}."
