"""Runs agent files on the bare framework: a JSON line in for each turn, and one out.

A framework's bare.py has a class `Conversation(module, user, session_id)` with two methods,
`async ask(prompt, context)` and `async answer(decisions, context)`. `context` is what the file's
CREATE_APP["context"] makes, or None. Each returns the final output, or a list of `Pause` wrapped
in `Paused`. `decisions` pairs each of those pauses with its answer, in the fields of an entry of
`approvals`: `approved`, and any of `arguments`, `reason` and `answer`.
"""

import asyncio
import json
import os
import traceback
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from pydantic_core import to_jsonable_python

TURN_SECONDS = 90


@dataclass
class Pause:
    tool: str
    arguments: Any
    handle: Any = None
    """Whatever the framework needs to resume."""
    kind: str = "approval"


class Paused(list):
    pass


class Worker:
    def __init__(self, stack):
        self._stack = stack
        self._modules, self._conversations, self._waiting = {}, {}, {}

    async def _module(self, name):
        if name not in self._modules:
            module = import_module(f"app.faithful.{name}")
            if lifespan := getattr(module, "CREATE_APP", {}).get("lifespan"):
                await self._stack.enter_async_context(
                    lifespan(SimpleNamespace(state=SimpleNamespace()))
                )
            self._modules[name] = module
        return self._modules[name]

    async def turn(self, agent, user, session_id, context, prompt=None, decisions=None):
        module, key = await self._module(agent), (agent, user, session_id)
        if key not in self._conversations:
            bare = import_module(f"app.faithful.{getattr(module, 'BARE', 'bare')}")
            self._conversations[key] = bare.Conversation(module, user, session_id)
        conversation = self._conversations[key]
        make_context = getattr(module, "CREATE_APP", {}).get("context", lambda _: None)
        made = make_context(SimpleNamespace(user=user, session_id=session_id, context=context))
        if decisions is None:
            output = await conversation.ask(prompt, made)
        else:
            pairs = list(zip(self._waiting.pop(key), decisions, strict=True))
            output = await conversation.answer(pairs, made)
        if not isinstance(output, Paused):
            return {"output": to_jsonable_python(output)}
        self._waiting[key] = output
        pauses = [{"kind": p.kind, "tool": p.tool, "arguments": p.arguments} for p in output]
        return {"pauses": to_jsonable_python(pauses)}


async def serve(requests, replies):
    async with AsyncExitStack() as stack:
        worker = Worker(stack)
        while line := await asyncio.to_thread(requests.readline):
            try:
                async with asyncio.timeout(TURN_SECONDS):
                    reply = await worker.turn(**json.loads(line))
            except Exception:
                reply = {"error": traceback.format_exc()}
            print(json.dumps(reply), file=replies, flush=True)


def main():
    # Agents print, and some read standard input, so the pipes move out of their way.
    with open(os.dup(0)) as requests, open(os.dup(1), "w") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        asyncio.run(serve(requests, replies))
