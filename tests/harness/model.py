"""The recording model: it follows a script, and is as strict about history as real services."""

import asyncio
import secrets
import threading
from dataclasses import dataclass, replace

from app.demo.conversation import Call, Message, RefusalError
from tests.harness import service
from tests.harness.faults import Blocked, Busy, Reply, Rules


def say(text="", *calls, signature=None):
    """A step with text, calls and a reasoning signature together."""
    return Message("assistant", text, list(calls), signature=signature)


@dataclass
class Fail:
    """A step that is an HTTP error. It stays in place, so that a client's retries fail too."""

    status: int = 400
    message: str = "The scripted model refuses."
    code: str | None = None


class Gate:
    """A step that holds the model call until `open()`. The next step then answers it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    @property
    def reached(self):
        return self._reached.is_set()

    def wait(self):
        assert self._reached.wait(60), "the model was never called"

    def open(self):
        self._opened.set()

    async def hold(self):
        self._reached.set()
        async with asyncio.timeout(120):
            while not self._opened.is_set():
                await asyncio.sleep(0.01)


class Model:
    """Answers "re: <prompt>" unless `script` gave the prompt other steps."""

    def __init__(self):
        self.questions = []
        self.refusals = []
        self.verdicts = {}
        """By a question's `id()`: overflow, blocked, busy or why it was refused, if it was."""
        self.environment = {}
        self._scripts = {}
        self._rules = {}

    def script(self, *steps, prompt=None, rules=None):
        """Returns a new prompt, whose model calls take these steps in turn.

        A step is text, a Call, a list of Calls, `say(...)`, `Fail(...)`, `Gate()` or one from
        faults.py. `rules` hold for the model calls of this prompt's turn.
        """
        prompt = prompt or f"prompt-{secrets.token_hex(5)}"
        self._scripts[prompt] = list(steps)
        self._rules[prompt] = rules
        return prompt

    def asked(self, prompt):
        """Every request that had the prompt among its user messages."""
        return [question for question in self.questions if prompt in question.texts("user")]

    def saw(self, prompt):
        """(role, text) of the last request that had the prompt, less system messages."""
        messages = self.asked(prompt)[-1].messages
        return [(message.role, message.text) for message in messages if message.role != "system"]

    def prompts_seen(self, prompt):
        return self.asked(prompt)[-1].texts("user")

    async def __call__(self, question):
        self.questions.append(question)
        prompt = self._prompt(question)
        steps, rules = self._scripts.get(prompt, []), self._rules.get(prompt) or Rules()
        self._check(question, rules)
        while steps and isinstance(steps[0], Gate):
            await steps.pop(0).hold()
        step = steps[0] if steps else f"re: {prompt[:60]}"
        if isinstance(step, Fail):
            raise RefusalError(step.status, step.message, step.code)
        if isinstance(step, Blocked) or service.mentions(question.messages, rules.blocks):
            self._refuse(question, "blocked", lambda w, stream: w.blocked(question.body, stream))
        del steps[:1]
        if isinstance(step, Busy):
            if step.times > 1:
                steps.insert(0, replace(step, times=step.times - 1))
            self._refuse(question, "busy", lambda w, s: w.busy(step.status, s and step.in_stream))
        if isinstance(step, Call | list):
            step = say("", *(step if isinstance(step, list) else [step]))
        step = say(step) if isinstance(step, str) else step
        if isinstance(step, Message) and _is_unusual(step, rules):
            step = Reply(step.text, step.calls)
        if isinstance(step, Reply):
            raise service.answer(question, step, rules)
        return step

    def _prompt(self, question):
        prompts = question.texts("user") or [""]
        # Some frameworks put user messages of their own after the prompt.
        prompt = next((text for text in prompts[::-1] if self._scripts.get(text)), prompts[-1])
        if any(text in self._scripts for text in prompts[prompts.index(prompt) + 1 :]):
            return prompts[-1]
        return prompt

    def _check(self, question, rules):
        if problem := service.problem(question, rules):
            self.refusals.append(problem)
            self._refuse(question, problem, lambda wire, _: wire.invalid(problem))
        if rules.window and (size := service.size(question)) > rules.window:
            facts = size, rules.window, rules.overflow
            self._refuse(question, "overflow", lambda wire, _: wire.overflow(*facts))

    def _refuse(self, question, verdict, write):
        self.verdicts[id(question)] = verdict
        raise service.raw(question, write)


def _is_unusual(message, rules):
    """Whether it takes more than the demo's wires can say."""
    return (
        rules.window
        or rules.server
        or any(isinstance(call.arguments, str) for call in message.calls)
    )
