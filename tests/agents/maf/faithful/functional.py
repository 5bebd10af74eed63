"""A functional workflow at module level: steps that run an agent, and two questions in a row."""

from dataclasses import dataclass

from agent_framework import AgentResponse, RunContext, step, workflow

from app.faithful._cast import member
from app.oracle import Ask, Call, Respond, ran

writer = member("writer")


@dataclass
class Slogan:
    text: str
    copies: int


@step
async def draft(topic: str) -> AgentResponse:
    ran("draft", topic=topic)
    return await writer.run(topic)


@workflow
async def slogans(topic: str, ctx: RunContext) -> Slogan:
    first = await draft(topic)
    ctx.set_state("draft", first.text)
    note = await ctx.request_info({"draft": first.text}, str, request_id="note")
    second = await draft(f"{ctx.get_state('draft')}, but {note}")
    return Slogan(second.text, await ctx.request_info("How many?", int))


FUNCTIONAL = slogans


def build_agent():
    return slogans


CONVERSATION = [
    Ask("Tea", Call("today"), "Tea time"),
    Ask("Jam", "Jam today", user="ben"),
    Respond("shorter", "Tea!"),
    Respond("louder", "JAM", user="ben"),
    Respond(3),
    Ask("Buns", "Hot buns"),
    Respond("colder", "Buns"),
    Respond(7, user="ben"),
]
