"""`app.oracle` to an agent file: the words of a scripted conversation, and the note of a run.

A step of the model is text, a dict (sent as JSON text), a Call, a list of Calls in one reply,
`Delay`, `To`, or a function from the request to a step. Tests may also use the harness's `say`,
`Fail` and `Gate`. Its other faults need a prompt from `site.model.script(...)`.
"""

import json
from dataclasses import dataclass

from app.demo.conversation import Call

__all__ = ["Answers", "Approve", "Ask", "Call", "Delay", "Deny", "Respond", "To", "ran"]
RUNS = "runs.jsonl"


def ran(tool, /, **arguments):
    """Note that a tool, hook or filter ran."""
    with open(RUNS, "a") as file:
        file.write(json.dumps([tool, arguments], default=str) + "\n")


class To:
    """Steps for the agent whose system text has `who` in it, or whose request passes that test."""

    def __init__(self, who, *steps):
        self.who, self.steps = who, steps

    def takes(self, question):
        if callable(self.who):
            return self.who(question)
        return any(self.who in text for text in question.texts("system"))


@dataclass
class Delay:
    """Holds back the next step, to order agents that run at once."""

    seconds: float


class Turn:
    """One request. `context` is the client's, and `session` tells a user's sessions apart.

    `fails` is the server's error code, for a turn in which the bare framework raises.
    """

    def __init__(self, *steps, user="ana", session="first", context=None, fails=None):
        self.steps, self.user, self.session = steps, user, session
        self.context, self.fails = context, fails


class Ask(Turn):
    def __init__(self, prompt, *steps, **options):
        super().__init__(*steps, **options)
        self.prompt = prompt


class Decision(Turn):
    """Gives every waiting pause the same answer."""

    def __init__(self, fields, *steps, **options):
        super().__init__(*steps, **options)
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def decide(self, pause):
        return self._fields


class Approve(Decision):
    def __init__(self, *steps, arguments=None, **options):
        super().__init__({"approved": True, "arguments": arguments}, *steps, **options)


class Deny(Decision):
    def __init__(self, *steps, reason=None, **options):
        super().__init__({"approved": False, "reason": reason}, *steps, **options)


class Respond(Decision):
    """Answers a question, with text or JSON."""

    def __init__(self, answer, *steps, **options):
        super().__init__({"approved": True, "answer": answer}, *steps, **options)


class Answers(Turn):
    """Answers by text in a pause's tool or arguments: `{"flight": Approve(), "car": Deny()}`."""

    def __init__(self, decisions, *steps, **options):
        super().__init__(*steps, **options)
        self._decisions = decisions

    def decide(self, pause):
        about = json.dumps([pause.get("tool"), pause.get("arguments")], ensure_ascii=False)
        found = [decision for text, decision in self._decisions.items() if text in about]
        assert len(found) == 1, f"{len(found)} answers fit the pause {about}"
        return found[0].decide(pause)
