"""A graph of the owner's: a step asks for typed input, and the last one filters the agent's text."""

from dataclasses import dataclass
from typing import Never

from agent_framework import (
    AgentExecutorResponse,
    Executor,
    Message,
    WorkflowBuilder,
    WorkflowContext,
    executor,
    handler,
    response_handler,
)

from app.faithful._cast import member
from app.oracle import Ask, Respond, To


@dataclass
class Party:
    question: str


@dataclass
class Guests:
    adults: int


class Host(Executor):
    @handler
    async def ask(self, messages: list[Message], ctx: WorkflowContext[str]) -> None:
        self.wish = messages[-1].text
        await ctx.request_info(Party("How many?"), Guests)

    @response_handler
    async def go_on(self, request: Party, guests: Guests, ctx: WorkflowContext[str]) -> None:
        await ctx.send_message(f"{self.wish} for {guests.adults}")


@executor
async def censor(said: AgentExecutorResponse, ctx: WorkflowContext[Never, str]) -> None:
    await ctx.yield_output(said.agent_response.text.replace("4417", "[hidden]"))


def build_agent():
    host, booker = Host("host"), member("booker")
    builder = WorkflowBuilder(start_executor=host, output_from=[censor])
    return builder.add_edge(host, booker).add_edge(booker, censor).build().as_agent()


def respond(data, decision):
    return Guests(**decision["answer"])


CONVERSATION = [
    Ask("A table"),
    Ask("A room", user="ben"),
    Respond({"adults": 2}, To("BOOKER", "Booked on card 4417")),
    Respond({"adults": 1}, To("BOOKER", "Booked"), user="ben"),
]
