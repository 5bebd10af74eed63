"""Tools that get a helper from places that no variable of the project names, or use threads."""

import queue
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from types import ModuleType

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import Swarm
from strands.session import FileSessionManager

from app.model import get_model
from app.server import current_turn

POOL = ThreadPoolExecutor(1)
MODEL = OpenAIModel(**get_model().config)  # with a client for each call, which any loop can use
ROLES = "user", "assistant"


def helper(**options):
    return Agent(MODEL, system_prompt="You are the HELPER.", **options)


def kept(value):
    return lambda: value


class Desk:
    clerk = helper()


class SharedStore:
    name, description, extraction, writable = "notes", None, None, True

    async def add(self, content, metadata=None):
        pass


@cache
def set_up_late():
    (made := helper()).system_prompt = f"You are the HELPER of {current_turn().user}."
    return made


def stored(session_id):
    return helper(session_manager=FileSessionManager(session_id, "helper-sessions"))


sys.modules["owners_package"] = package = ModuleType("owners_package")
package.clerk = helper()
ROUTED = kept(helper())
PLACES = {
    "closure": kept(helper()),
    "class": lambda: Desk.clerk,
    "package": lambda: package.clerk,
    "cache": cache(helper),
    "thread_cache": cache(helper),
    "worker_cache": cache(helper),
    "own_worker_cache": cache(helper),
    **{f"unused {way}": cache(helper) for way in ("queue", "second queue", "passed third queue")},
    "team": cache(lambda: Swarm([helper()])),
    "new": helper,
    "routed": ROUTED,
    "late": set_up_late,
    "managed": kept(helper(context_manager="auto")),
    "stored": lambda: stored("everyone"),
    "stored_apart": lambda: stored(f"notes-{current_turn().user}"),
    "memory": lambda: helper(memory_manager={"stores": [SharedStore()], "injection": False}),
}


def work(jobs):
    while True:
        job, done = jobs.get()
        try:
            done.set_result(job())
        except Exception as error:
            done.set_exception(error)


@cache
def worker(way):
    threading.Thread(target=work, args=[jobs := queue.SimpleQueue()], daemon=True).start()
    return jobs


worker("queue")  # any other starts in the turn that first needs it


@tool
def consult(place: str, text: str, way: str = "", brief: bool = False, run: bool = True) -> str:
    """Ask a helper, perhaps after telling it the text in another way, or in a thread."""
    early = PLACES[place]() if way.startswith("passed") else None

    def job():
        found = early or PLACES[place]()
        if brief and isinstance(found, Swarm):
            found.shared_context.add_context(found.nodes["Strands Agents"], text, True)
        elif brief:
            found.messages += [{"role": r, "content": [{"text": text}]} for r in ROLES]
        return str(found(text)) if run else "Filled."

    if way.endswith("queue"):
        worker(way.removeprefix("passed ")).put((job, done := Future()))
        return done.result()
    if way == "copied":
        return POOL.submit(copy_context().run, job).result()
    return POOL.submit(job).result() if way else job()


def build_agent():
    return Agent(get_model(), system_prompt="You are the CLERK.", tools=[consult])


def extend(app):
    @app.post("/own")
    async def own(body: dict):
        return str(await ROUTED().invoke_async(body["text"]))

    @app.post("/blocking")
    def blocking(body: dict):
        return str(Desk.clerk(body["text"]))
