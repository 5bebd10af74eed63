"""A global agent whose steering looks back at the calls of earlier turns."""

from strands import Agent, tool
from strands.vended_plugins.steering import Guide, LedgerProvider, Proceed, SteeringHandler

from app.model import get_model
from app.oracle import Ask, Call, ran


@tool
def verify() -> str:
    """Check who the customer is."""
    return "Verified."


@tool
def refund() -> str:
    """Pay the customer back."""
    ran("refund")
    return "Refunded."


class VerifyFirst(SteeringHandler):
    async def steer_before_tool(self, *, agent, tool_use, **_):
        calls = self.steering_context.data.get("ledger")["tool_calls"]
        done = [call["tool_name"] for call in calls if call["status"] == "success"]
        if tool_use["name"] == "refund" and "verify" not in done:
            return Guide(reason="Verify first.")
        return Proceed(reason="In order.")


build_agent = Agent(get_model(), tools=[verify, refund], plugins=[VerifyFirst([LedgerProvider()])])
SETTINGS = {"history_turns": 3}
CONVERSATION = [
    Ask("Refund me", Call("refund", {}), "Who are you?"),
    Ask("Ana", Call("verify", {}), "Thank you."),
    Ask("Now refund me", Call("refund", {}), "Done."),
]
