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
YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}
UNFINISHED = {
    "length": "The reply was cut off at the model's output limit.",
    "content_filter": "The model provider's filter stopped the reply.",
    "refusal": "The model refused to answer.",
}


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
        self._opens_speech = False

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
            return {"approvals": [_respond(approval) for approval in self._approvals]}
        return {"prompt": _read("you> ")}

    def _exchange(self, http: httpx2.Client, request: dict[str, Any]) -> None:
        request |= {"session_id": self._session_id, "expect_turn": self._turn + 1, "stream": True}
        turn_before, was_mistaken = self._turn, False
        try:
            with http.stream("POST", "/invocations", json=request) as response:
                if response.is_error:
                    response.read()
                    was_mistaken = response.status_code == 400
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
            # A pause that cannot be resumed must not be asked forever.
            if "approvals" in request and not was_mistaken:
                self._approvals = []

    def _handle(self, frame: Any) -> None:
        if isinstance(frame, str):
            show(frame.lstrip("\n") if self._opens_speech else frame, end="")
            self._opens_speech = False
        elif frame["type"] == "tool_call":
            show(f"[{_signature(frame)}]", "cyan")
        elif frame["type"] == "tool_result":
            show(f"[-> {frame['result']}]", "cyan")
        elif frame["type"] == "speaker":
            show(f"\n[{frame['name']}]", "magenta")
            self._opens_speech = True
        elif frame["type"] == "replace":
            show("\n[The agent changed its reply. It now reads:]", "yellow")
            show(frame["text"], end="")
        elif frame["type"] == "error":
            show(f"\n{frame['code']}: {frame['error']}", "red")
        elif frame["type"] == "done":
            self._turn, self._approvals = frame["turn"], frame["approvals"]
            _show_ending(frame)


def _show_ending(reply: dict[str, Any]) -> None:
    show("")
    output = reply.get("output")
    if output is not None and not (isinstance(output, str) and output in reply["result"]):
        show(f"[output] {_as_text(output)}", "green")
    for note in filter(
        None, (UNFINISHED.get(reply.get("finish_reason", "")), *reply.get("warnings", ()))
    ):
        show(note, "yellow")


def _signature(call: dict[str, Any]) -> str:
    return f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _read(label: str, blank: str = "") -> str:
    while not (line := input(CONTROL_CHARACTERS.sub("", label))).strip() and not blank:
        pass
    return line.encode(errors="replace").decode() if line.strip() else blank


def _respond(pause: dict[str, Any]) -> dict[str, Any]:
    ask = _answer if pause.get("kind") == "question" else _decide
    while True:
        try:
            return {"id": pause["id"], **ask(pause)}
        except ValueError as error:
            show(f"That cannot be sent: {error}.", "red")


def _decide(approval: dict[str, Any]) -> dict[str, Any]:
    line = _read(f"Allow {_signature(approval)}? [y / N [reason] / e to edit]: ", blank="n")
    word, _, rest = line.strip().partition(" ")
    word, rest = word.lower().rstrip(",:."), rest.strip()
    if word in ("e", "edit"):
        if not isinstance(arguments := _json(rest or _read("arguments> ")), dict):
            raise ValueError("the arguments must be a JSON object")
        return {"approved": True, "arguments": arguments}
    if word not in YES_OR_NO or (YES_OR_NO[word] and rest):  # "yes, but only..." is no yes
        raise ValueError("type y, n, n and a reason, or e")
    return {"approved": YES_OR_NO[word], "reason": rest or None}


def _answer(pause: dict[str, Any]) -> dict[str, Any]:
    show(_as_text(pause["question"]), "cyan")
    line = _read("answer (text, y/n, or /json and a value)> ").strip()
    if line.lower() in YES_OR_NO:  # code that asks for a yes or no would take any text as a yes
        return {"approved": YES_OR_NO[line.lower()]}
    if line.startswith(("/json", "{")):
        return {"answer": _json(line.removeprefix("/json"))}
    return {"answer": line}


def _json(text: str) -> Any:
    if (value := json.loads(text)) is None:
        raise ValueError("null is no answer")
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # what HTTP could not carry
    return value


def _problem(response: httpx2.Response) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return "{code}: {message}".format_map(response.json()["error"])
    return f"The server answered HTTP {response.status_code}."
