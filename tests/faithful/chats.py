"""One user's session with one agent, on the server or on the bare framework."""

import json
from contextlib import contextmanager
from urllib.parse import quote

from tests.faithful.project.oracle import RUNS, Ask


class Recorded:
    """After a turn, `questions` are its model requests and `runs` its [tool, arguments] notes.

    Turns that overlap show in each other's.
    """

    def __init__(self, site, agent, user, session):
        self.site, self.agent, self.user, self.session = site, agent, user, session
        self.questions, self.runs, self.pauses = [], [], []

    @contextmanager
    def _recording(self, project, steps):
        model, notes = self.site.model, project.path / RUNS
        notes.touch()
        asked, noted = len(model.questions), notes.stat().st_size
        model.cue(steps)
        yield
        self.questions = model.questions[asked:]
        self.runs = [json.loads(line) for line in notes.read_bytes()[noted:].splitlines()]

    def _decisions(self, turn):
        assert self.pauses, "there is no pause to answer"
        return [turn.decide(pause) for pause in self.pauses]


class Chat(Recorded):
    """Keyword arguments are more fields of the request. `reply` is the last one that succeeded."""

    reply = None

    def ask(self, prompt, *steps, **fields):
        """The reply of a turn that must succeed."""
        return self._succeeded(self.post(prompt, *steps, **fields))

    def answer(self, decision, **fields):
        """Like `ask`, for an Approve, Deny, Respond or Answers."""
        return self._succeeded(self.post(decision, **fields))

    def stream(self, turn, *steps, **fields):
        """The frames of a prompt's or a decision's turn."""
        response = self.post(turn, *steps, stream=True, **fields)
        assert response.headers["content-type"].startswith("text/event-stream"), response.text
        return _frames(response)

    def post(self, turn, *steps, **fields):
        """The HTTP response to a prompt or a decision."""
        turn = Ask(turn) if isinstance(turn, str) else turn
        body = {"session_id": self.session, "context": turn.context}
        if isinstance(turn, Ask):
            body["input" if isinstance(turn.prompt, dict) else "prompt"] = turn.prompt
        else:
            pairs = zip(self.pauses, self._decisions(turn), strict=True)
            body["approvals"] = [{"id": pause["id"], **decision} for pause, decision in pairs]
        with self._recording(self.site.server.project, [*turn.steps, *steps]):
            response = self.request("POST", "/invocations", json=body | fields)
        if response.status_code == 200:
            reply = _frames(response)[-1] if fields.get("stream") else response.json()
            if "error" not in reply:
                self.reply, self.pauses = reply, reply["approvals"]
        return response

    def transcript(self):
        return self._succeeded(self.request("GET", f"/sessions/{quote(self.session, safe='')}"))

    def request(self, method, path, **options):
        """Any route of this agent's application, as this user."""
        headers = {"Authorization": f"Bearer key-of-{self.user}"} | options.pop("headers", {})
        http = self.site.server.http
        return http.request(method, f"/{self.agent}{path}", headers=headers, **options)

    def play(self, turn):
        """How the turn ended: with `output`, `pauses` or `error`."""
        response = self.post(turn)
        if response.is_error:
            code = response.json()["error"]["code"]
            return {"error": code if code == turn.fails else self._trouble(response)}
        return {"pauses": self.pauses} if self.pauses else {"output": self.reply["output"]}

    def _succeeded(self, response):
        assert response.status_code == 200, self._trouble(response)
        return response.json()

    def _trouble(self, response):
        return f"{response.text}\n{self.site.server.log[-4000:]}"


class BareChat(Recorded):
    def play(self, turn):
        request = {"agent": self.agent, "user": self.user, "session_id": self.session}
        if isinstance(turn, Ask):
            request["prompt"] = turn.prompt
        else:
            request["decisions"] = self._decisions(turn)
        with self._recording(self.site.worker.project, turn.steps):
            ending = self.site.worker.turn(context=turn.context or {}, **request)
        self.pauses = ending.get("pauses", [])
        # A script that does not fit the agent would make both sides agree about nothing.
        model = self.site.model
        if turn.fails:
            assert "error" in ending, f"the bare framework did not raise: {ending}"
            return {"error": turn.fails}
        assert "error" not in ending, f"the bare framework raised:\n{ending['error']}"
        assert not model.unused, f"the bare framework never asked for {model.unused}"
        assert not model.unscripted, f"the script lacks {model.unscripted} of the model's steps"
        return ending


def _frames(response):
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]
