"""A group chat that ends after a number of messages, and is made at module level."""

from agent_framework.orchestrations import GroupChatBuilder

from app.faithful._cast import member

REQUIRES = ["agent-framework-orchestrations"]
workflow = GroupChatBuilder(
    participants=[member("poet"), member("critic")],
    selection_func=lambda state: list(state.participants)[state.current_round % 2],
    termination_condition=lambda conversation: len(conversation) >= 3,
).build()


def build_agent():
    return workflow
