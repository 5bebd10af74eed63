"""Random walks of a page through its thread, in this process: the model sees what the page shows."""

import asyncio
import random
from itertools import count

import pytest

from app.server import Caller, current_turn
from app.server.adapters.contract import Outcome
from app.server.core.errors import ApiError, GuardrailError
from app.server.core.events import Prompt, ToolCall
from app.server.turns.values import TurnRequest
from tests.protocols.clients import Run
from tests.protocols.test_storage import KEY, events_in, serving

FATES = ["reply"] * 8 + ["pause", "fail", "fail midway", "stop"]
ENDINGS = {"fail": "turn_failed", "fail midway": "turn_failed", "stop": "cancelled"}


class Agent:
    """Its state is the user's texts so far. It refuses those that say "bad"."""

    framework = "walked"
    filters = ()

    def __init__(self, server):
        self.fate, self.seen, self.refused = "reply", None, set()
        self._server = server

    def check_input(self, prompt):
        pass

    async def run(self, run):
        state = run.state or [
            text for m in run.seed if m.role == "user" for text in texts(m.content)
        ]
        asked = texts(run.input.text) if isinstance(run.input, Prompt) else []
        if any("bad" in text for text in asked):
            self.refused.update(asked)
            raise GuardrailError
        self.seen = current_turn().shared["seen"] = [*state, *asked]
        for call in run.answers.decisions:
            run.reply.result(call, "Done.")
        if self.fate != "fail":
            run.reply.say("Reply.", speaker="writer")
        if self.fate == "stop":
            await self._server.turns.cancel(KEY)
        elif self.fate in ENDINGS:
            raise ApiError("turn_failed", "It failed.")
        call = ToolCall(f"call-{len(self.seen)}", "spend", {})
        return Outcome(self.seen, [call] if self.fate == "pause" and asked else [])


def texts(prompt):
    return prompt.split("\n\n")


class Page:
    def __init__(self, server, http, chance):
        self.agent = server.agent.adapter = Agent(server)
        self.messages, self.interrupts = [], []
        self._lost = self._failed = False
        self._server, self._http, self._chance, self._numbers = server, http, chance, count()

    @property
    def users(self):
        return [message for message in self.messages if message["role"] == "user"]

    async def post(self, path="/ag-ui", **fields):
        body = {"threadId": KEY.session_id, "runId": "r", "messages": self.messages, **fields}
        run = Run(events_in(await self._http.post(path, json=body)))
        for event in run.events:
            if event["type"] == "MESSAGES_SNAPSHOT":
                self.messages = event["messages"]
            elif event["type"] == "TEXT_MESSAGE_START":
                self.messages.append(
                    {"id": event["messageId"], "role": "assistant", "content": "-"}
                )
        self._failed = bool(run.error)
        if outcome := run.last.get("outcome"):
            self.interrupts = outcome.get("interrupts", [])
        return run

    async def run(self, status="cancelled"):
        agent = self.agent
        agent.fate, agent.seen = self._chance.choice(FATES), None
        resume = [
            {"interruptId": i["id"], "status": status, "payload": True} for i in self.interrupts
        ]
        run = await self.post(resume=resume)
        ending = run.error or run.last["outcome"]["type"]
        shown = [text for message in self.users for text in texts(message["content"])]
        if ending == "guardrail_tripped":  # an earlier refusal counts only if it was forgotten
            assert "bad" in shown[-1] or self._lost
            self._lost = False
        elif ending in ("success", "interrupt"):
            assert agent.seen == [t for t in shown if t in agent.seen or t not in agent.refused]
            assert agent.seen[-1] == shown[-1]
            assert run.of("STATE_SNAPSHOT")[-1]["snapshot"] == {"seen": agent.seen}
        else:
            assert ending == ENDINGS.get(agent.fate), run.last

    def _text(self):
        return f"{self._chance.choice(['good'] * 9 + ['bad'])} {next(self._numbers)}"

    def _go_back(self, first=0):
        message = self._chance.choice(self.users[first:])
        del self.messages[self.messages.index(message) + 1 :]
        return message

    async def send(self):
        self.messages.append({"id": f"id-{next(self._numbers)}", "role": "user"})
        self.messages[-1]["content"] = self._text()
        await self.run()

    async def approve(self):
        if self.interrupts and not self._failed:  # a failed run may have used them up
            await self.run("resolved")

    async def regenerate(self):
        if self.users:
            self._go_back()
            await self.run()

    async def edit(self):
        if self.users:
            self._go_back()["content"] = self._text()
            await self.run()

    async def edit_under_a_new_id(self):
        if self.users[1:]:  # the first would look like a client that sends only its newest
            self._go_back(1).update(content=self._text(), id=f"id-{next(self._numbers)}")
            await self.run()

    async def reload(self):
        self.messages = []
        await self.post("/ag-ui/connect")

    async def use_another_protocol(self):
        await self.reload()
        if not self.interrupts:
            self.agent.fate = self._chance.choice(["reply", "reply", "pause"])
            request = TurnRequest(Prompt.of(f"elsewhere {next(self._numbers)}"))
            await self._server.turns.start(Caller(KEY.user), KEY.session_id, "-", request).result()
            await self.reload()

    async def lose_the_session(self):
        if not self.interrupts:
            await self._server.turns.delete(KEY)
            self._lost = True


STEPS = [Page.send] * 6 + [Page.approve] * 3 + [Page.regenerate, Page.edit] * 2
STEPS += [Page.edit_under_a_new_id, Page.reload, Page.use_another_protocol, Page.lose_the_session]


@pytest.mark.parametrize("seed", range(20))
async def test_the_models_history_is_the_pages(seed):
    chance = random.Random(seed)
    async with serving(checkpoint_turns=100) as (server, http), asyncio.timeout(120):
        page = Page(server, http, chance)
        for step in chance.choices(STEPS, k=25):
            print(step.__name__, [message.get("content") for message in page.messages])
            await step(page)
