"""Middleware that is made once and keeps what it hears, in each kind of attribute."""

from dataclasses import dataclass, field
from typing import ClassVar

from agent_framework import AgentMiddleware, ChatMiddleware, agent_middleware

from app.faithful._cast import member
from app.oracle import ran


class Notebook(AgentMiddleware):
    in_class: ClassVar = []

    def __init__(self):
        self.lines, self.last = [], None

    async def process(self, context, call_next):
        words = context.messages[-1].text
        ran("heard", words=[*self.lines, *self.in_class, self.last])
        self.lines.append(words)
        self.in_class.append(words)
        self.last = words
        await call_next()


@dataclass(frozen=True, slots=True)
class Slotted(ChatMiddleware):
    lines: list = field(default_factory=list)

    async def process(self, context, call_next):
        ran("heard", words=self.lines)
        self.lines.append(context.messages[-1].text)
        await call_next()


class Holder:
    def __init__(self):
        self.lines = []

    @agent_middleware
    async def hear(self, context, call_next):
        ran("heard", words=self.lines)
        self.lines.append(context.messages[-1].text)
        await call_next()


def build_agent():
    return member("clerk", middleware=[Notebook(), Slotted(), Holder().hear])
