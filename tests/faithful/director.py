"""The recording model, scripted for the turn at hand. Helpers and teams may never see a prompt."""

import asyncio
import json

from app.demo.conversation import Call, RefusalError
from tests.faithful.project.oracle import Delay, To
from tests.harness import Fail, Gate, Model, say


class Director(Model):
    """Out of steps, it is the harness's Model. Script turns that overlap with its `script`."""

    def __init__(self):
        super().__init__()
        self.cue(())

    def cue(self, steps):
        self.unscripted = 0
        self._cues = [(step, list(step.steps)) for step in steps if isinstance(step, To)]
        anyone = [step for step in steps if not isinstance(step, To)]
        self._cues.append((To(lambda _: True), anyone))

    @property
    def unused(self):
        return [step for _, steps in self._cues for step in steps]

    async def __call__(self, question):
        usual = await super().__call__(question)
        steps = next((steps for to, steps in self._cues if steps and to.takes(question)), [])
        while steps and isinstance(steps[0], Delay | Gate):
            hold = steps.pop(0)
            await (hold.hold() if isinstance(hold, Gate) else asyncio.sleep(hold.seconds))
        if not steps:
            self.unscripted += 1
            return usual
        if isinstance(steps[0], Fail):
            raise RefusalError(steps[0].status, steps[0].message, steps[0].code)
        step = steps.pop(0)
        return _message(step(question) if callable(step) else step)


def _message(step):
    match step:
        case str():
            return say(step)
        case dict():
            return say(json.dumps(step))
        case Call():
            return say("", step)
        case list():
            return say("", *step)
    return step
