"""An agent at module level, whose Cedar policy allows one payment in a conversation."""

from strands import Agent, tool
from strands.vended_interventions.cedar import CedarAuthorization

from app.model import get_model
from app.oracle import ran

REQUIRES = ["cedarpy==4.12.2"]
ONCE = "permit(principal, action, resource) when { context.session.call_count < 2 };"


@tool
def pay() -> str:
    """Pay."""
    ran("pay")
    return "Paid."


agent = Agent(get_model(), tools=[pay], interventions=[CedarAuthorization(policies=ONCE)])


def build_agent():
    return agent
