"""A workflow that takes as many steps as the prompt says, and asks whether to take as many more."""

from typing import Never

from agent_framework import (
    Executor,
    Message,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
)


class Counter(Executor):
    @handler
    async def start(self, messages: list[Message], ctx: WorkflowContext[int]) -> None:
        self.steps = int(messages[-1].text)
        await ctx.send_message(self.steps)

    @handler
    async def count(self, left: int, ctx: WorkflowContext[int]) -> None:
        await (ctx.send_message(left - 1) if left else ctx.request_info("Again?", bool))

    @response_handler
    async def again(self, request: str, wanted: bool, ctx: WorkflowContext[int, Never]) -> None:
        await ctx.send_message(self.steps)


SETTINGS = {"max_model_calls": 15}


def build_agent():
    counter = Counter("counter")
    return WorkflowBuilder(start_executor=counter).add_edge(counter, counter).build()
