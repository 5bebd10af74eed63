"""The member whose tool needs approval is in a sub-workflow."""

from agent_framework import WorkflowBuilder, WorkflowExecutor

from app.faithful._cast import member, refund


def build_agent():
    inner = WorkflowBuilder(start_executor=member("clerk", tools=[refund])).build()
    desk = WorkflowExecutor(inner, "desk", propagate_request=True, allow_direct_output=True)
    return WorkflowBuilder(start_executor=desk).build()
