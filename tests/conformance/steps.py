"""Moves that many tests make."""

import json
import socket

from tests.harness import Call


def use(server, model, session, tool, headers=None, **arguments):
    """Have the model call a tool in a turn of its own. Returns the result that the model got."""
    prompt = model.script(Call(tool, arguments))
    server.ask(prompt, session, headers)
    role, result = model.saw(prompt)[-1]
    assert role == "tool"
    return result


def unwrapped(result):
    """A tool's text. ADK sends it to the model inside an object."""
    if result.startswith('{"result":'):
        return json.loads(result)["result"]
    return result


def notes(server, model, session, headers=None):
    return json.loads(unwrapped(use(server, model, session, "list_notes", headers)))


def history(server, model, session, headers=None):
    """The earlier prompts that the model sees on the session's next turn."""
    prompt = model.script()
    server.ask(prompt, session, headers)
    return model.prompts_seen(prompt)[:-1]


def runs(path):
    return len(path.read_text().splitlines()) if path.exists() else 0


def answers(reply, approved=True):
    return [{"id": approval["id"], "approved": approved} for approval in reply["approvals"]]


def send_raw(server, prompt, session, **fields):
    """Send a request and return its socket. The server has taken it in when this returns."""
    body = json.dumps({"prompt": prompt, "session_id": session, **fields}).encode()
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(
        b"POST /invocations HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer key-of-ana\r\n"
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    )
    for _ in range(3):  # each answer takes the server's event loop at least one round
        server.http.get("/ping")
    return connection
