"""A conversation on AutoGen alone: one live agent or team, which blocks while a person decides."""

import asyncio
from contextvars import ContextVar

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    StructuredMessage,
    ThoughtEvent,
)
from autogen_agentchat.teams import Swarm
from autogen_core.tools import FunctionTool

from app.worker import Pause, Paused

CURRENT = ContextVar("conversation")
run_tool = FunctionTool.run


async def run_if_approved(tool, arguments, token):
    if getattr(tool._func, "needs_approval", False):
        decision = await CURRENT.get().person(Pause(tool.name, arguments.model_dump()))
        if not decision["approved"]:
            return "Denied."
    return await run_tool(tool, arguments, token)


async def keyboard(proxy, prompt, token):
    CURRENT.get().people.add(proxy.name)
    return (await CURRENT.get().person(Pause("input", prompt, kind="question")))["answer"]


FunctionTool.run, UserProxyAgent._get_input = run_if_approved, keyboard


class Conversation:
    def __init__(self, module, user, session_id):
        self._agent = module.build_agent()
        self._last, self._pauses = None, asyncio.Queue()
        self.people = {"user"}

    async def person(self, pause):
        pause.handle = asyncio.get_running_loop().create_future()
        self._pauses.put_nowait(pause)
        return await pause.handle

    async def ask(self, prompt, context):
        if isinstance(self._agent, Swarm) and getattr(self._last, "target", None) == "user":
            prompt = HandoffMessage(source="user", target=self._last.source, content=prompt)
        CURRENT.set(self)
        self._run = asyncio.create_task(self._agent.run(task=prompt))
        return await self._ending()

    async def answer(self, decisions, context):
        for pause, decision in decisions:
            pause.handle.set_result(decision)
        return await self._ending()

    async def _ending(self):
        first = asyncio.create_task(self._pauses.get())
        await asyncio.wait([self._run, first], return_when=asyncio.FIRST_COMPLETED)
        if not first.cancel():
            # Agents that work beside the one that waits have until then to finish.
            await asyncio.sleep(getattr(self._agent, "settle_seconds", 0))
            rest = [self._pauses.get_nowait() for _ in range(self._pauses.qsize())]
            return Paused([first.result(), *rest])
        messages = self._run.result().messages
        self._last = messages[-1]
        *_, last = (
            message
            for message in messages
            if isinstance(message, BaseChatMessage | ThoughtEvent)
            and not isinstance(message, HandoffMessage)
            and message.source not in self.people
        )
        return last.content if isinstance(last, StructuredMessage) else last.to_text()
