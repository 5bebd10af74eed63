"""A step that keeps what no checkpoint can hold, and then asks."""

from io import StringIO

from agent_framework import (
    Executor,
    Message,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
)


class Clerk(Executor):
    form = None

    @handler
    async def begin(self, messages: list[Message], ctx: WorkflowContext) -> None:
        self.form = StringIO(messages[-1].text)
        await ctx.request_info("Send it?", bool)

    @response_handler
    async def send(self, question: str, answer: bool, ctx: WorkflowContext[None, str]) -> None:
        await ctx.yield_output(self.form.read() if self.form else "Nothing to send.")


def build_agent():
    return WorkflowBuilder(start_executor=Clerk("clerk")).build()
