"""The real cache, queue, store and commit in this process, around an agent that a test steers."""

import asyncio

from app.server import Caller, current_turn
from app.server.adapters.contract import Outcome
from app.server.conversations.pointers import Pointers
from app.server.core.events import Answers, Prompt
from app.server.core.settings import Settings
from app.server.stores.memory.store import MemoryStore
from app.server.turns.rewinding import Rewinding
from app.server.turns.values import TurnRequest
from app.server.web.server import Server


class SteeredAdapter:
    """Its state is the list of prompts so far. A turn ends when `endings[prompt]` is set."""

    framework = "steered"
    filters = ()

    def __init__(self):
        self.endings = {}
        self.running = {}

    def check_input(self, prompt):
        pass

    async def run(self, run):
        history = run.state or []
        self.running[run.input.text] = list(history)
        history.append(run.input.text)
        try:
            if run.input.text in self.endings:
                await self.endings[run.input.text]
        finally:
            del self.running[run.input.text]
        run.reply.say(current_turn().session_id)
        return Outcome(history)


def keep_checkpoints(server, count):
    server.settings.checkpoint_turns = count
    server.features.append(Rewinding(server.settings))


def make_server(**settings):
    server = Server(Settings(**settings), MemoryStore, SteeredAdapter)
    server.agent.adapter = SteeredAdapter()
    server.features.append(Pointers(server.store))
    return server


def start(server, session, prompt, **fields):
    given = prompt if isinstance(prompt, Answers) else Prompt.of(prompt)
    return server.turns.start(Caller("ana"), session, "-", TurnRequest(given, **fields))


async def settle():
    """Let every task run until it waits for something that only the test can provide."""
    for _ in range(40):
        await asyncio.sleep(0)
