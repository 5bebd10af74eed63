"""The real server and the extra `memory` in this process, around an agent that is a function."""

import inspect
from contextlib import asynccontextmanager

import httpx2
from fastapi import FastAPI

from app.server import Caller, current_turn
from app.server.adapters.contract import Outcome, refuse_name_clash
from app.server.conversations.pointers import Pointers
from app.server.core.errors import StoreUnavailableError
from app.server.core.events import Prompt
from app.server.core.project import Project
from app.server.core.settings import Settings
from app.server.extras.memory import feature
from app.server.extras.memory.items import Limits
from app.server.extras.memory.storage import Storage
from app.server.stores.contract import MEMORY
from app.server.turns.replicas import ACROSS_REPLICAS
from app.server.turns.values import TurnRequest
from app.server.web import boundary
from app.server.web.routes import sessions
from app.server.web.server import Server
from tests.harness import new_id
from tests.stores.storage import CLASSES, environment


class Replica:
    """It is also its server's adapter."""

    framework = "function"
    filters = ()

    def __init__(self, kind, own_tools):
        self.server = Server(
            Settings(),
            CLASSES[kind],
            self._built_with,
            project=Project(framework=self.framework),
            coordination=ACROSS_REPLICAS if CLASSES[kind].shared else None,
        )
        self.store = self.server.store
        self.app = FastAPI()
        self.app.state.server = self.server
        self.server.add(feature.MemoryFeature(self.server), self.app)
        self.app.include_router(sessions.router)
        boundary.install(self.app)
        self.offered = {}
        self._own_tools = set(own_tools)
        self._work, self._results = {}, {}

    def _built_with(self, setup):
        self.setup = setup
        return self

    def check_tools(self, tools):
        refuse_name_clash(tools, self._own_tools)

    def check_input(self, prompt):
        pass

    async def run(self, run):
        self.offered = {tool.name: tool.call for tool in run.tools}
        result = self._work[run.input.text](current_turn())
        self._results[run.input.text] = await result if inspect.isawaitable(result) else result
        return Outcome([])

    async def turn(self, work, user="ana", session=None, **fields):
        """The result of `work(current_turn())`, once its turn has been acknowledged."""
        self._work[prompt := new_id()] = work
        request = TurnRequest(Prompt.of(prompt), **fields)
        await self.server.turns.start(Caller(user), session or new_id(), "-", request).result()
        return self._results.get(prompt)

    def start_in_background(self, work, session):
        self._work[prompt := new_id()] = work
        request = TurnRequest(Prompt.of(prompt))
        return self.server.turns.start(Caller("local"), session, "-", request, background=True)

    async def put(self, *texts, **options):
        await self.turn(lambda turn: [turn.memory.put(text) for text in texts], **options)

    async def texts(self, user="ana"):
        return [entry.item.text for entry in await self.app.state.memory.read(user)]

    async def request(self, method, path, **options):
        transport = httpx2.ASGITransport(self.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await http.request(method, path, **options)

    def watch(self, before):
        """Await `before(method's name, *its arguments)` ahead of each call to the store."""

        def watched(name, method):
            async def call(*arguments, **options):
                await before(name, *arguments)
                return await method(*arguments, **options)

            return call

        for name in ("acquire", "renew", "commit", "release", "head", "read"):
            setattr(self.store, name, watched(name, getattr(self.store, name)))

    def cut_off_after(self, commits):
        """To the store, this is a process that was killed after that many commits of a save."""
        made = []

        async def count(name, *arguments):
            if len(made) == commits:
                raise StoreUnavailableError
            note_commit(made, name, *arguments)

        self.watch(count)


def dependents(settings, store):
    """As in the `project.py` of a project with every protocol and extra."""
    return [Pointers(store), Storage(settings, Limits(), store)]


def note_commit(commits, name, lease=None, *_):
    """Counts from the memory's first: an earlier commit only marks the turn as running."""
    if name == "commit" and (commits or lease.key.space == MEMORY):
        commits.append(lease.key)


@asynccontextmanager
async def replica(kind, variables, own_tools=()):
    with environment(variables):
        made = Replica(kind, own_tools)
        running = made.server.available()
        await running.__aenter__()
    try:
        yield made
    finally:
        await running.__aexit__(None, None, None)
