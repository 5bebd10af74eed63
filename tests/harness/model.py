"""The recording model: it follows a script, and is as strict about history as real services."""

import asyncio
import secrets
import threading
from dataclasses import dataclass

from app.demo.conversation import Call, Message, RefusalError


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
        self.environment = {}
        self._scripts = {}

    def script(self, *steps, prompt=None):
        """Returns a new prompt, whose model calls take these steps in turn.

        A step is text, a Call, a list of Calls, `say(...)`, `Fail(...)` or `Gate()`.
        """
        prompt = prompt or f"prompt-{secrets.token_hex(5)}"
        self._scripts[prompt] = list(steps)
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
        if problem := _unpaired(question.messages):
            self.refusals.append(problem)
            raise RefusalError(400, problem)
        prompts = question.texts("user") or [""]
        # Some frameworks put user messages of their own after the prompt.
        prompt = next((text for text in prompts[::-1] if self._scripts.get(text)), prompts[-1])
        if any(text in self._scripts for text in prompts[prompts.index(prompt) + 1 :]):
            prompt = prompts[-1]
        steps = self._scripts.get(prompt, [])
        while steps and isinstance(steps[0], Gate):
            await steps.pop(0).hold()
        if steps and isinstance(steps[0], Fail):
            raise RefusalError(steps[0].status, steps[0].message, steps[0].code)
        step = steps.pop(0) if steps else f"re: {prompt[:60]}"
        if isinstance(step, Call | list):
            return say("", *(step if isinstance(step, list) else [step]))
        return say(step) if isinstance(step, str) else step


def _unpaired(messages):
    waiting = set()
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                return f"The tool result {message.call_id} answers no call just before it."
            waiting.remove(message.call_id)
        elif waiting:
            break
        else:
            waiting = {call.id for call in message.calls}
    return f"Tool calls must be followed by their results: {sorted(waiting)}" if waiting else None
