"""A workflow whose last step refuses what its agent said, which may be after a pause."""

from agent_framework import AgentExecutorResponse, WorkflowBuilder, WorkflowContext, executor

from app.faithful._cast import member, refund


@executor
async def check(response: AgentExecutorResponse, ctx: WorkflowContext) -> None:
    assert "fraud" not in response.agent_response.text


def build_agent():
    teller = member("teller", tools=[refund])
    return WorkflowBuilder(start_executor=teller).add_edge(teller, check).build()
