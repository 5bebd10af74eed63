from agent_framework import FunctionInvocationContext, WorkflowBuilder

from app.faithful._cast import member
from app.faithful.review import extend, find, refund

__all__ = ["extend"]
CREATE_APP = {"context": lambda turn: f"secret-of-{turn.user}"}


def count(ctx: FunctionInvocationContext) -> str:
    """Count the calls in this session."""
    ctx.session.state["count"] = ctx.session.state.get("count", 0) + 1
    return f"{ctx.session.state['count']} {ctx.kwargs['context']}"


def build_agent():
    return WorkflowBuilder(start_executor=member("clerk", tools=[refund, find, count])).build()
