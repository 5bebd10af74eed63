"""A coordinator that transfers to one specialist and delegates a task to another."""

from google.adk.agents import Agent
from google.adk.tools import ToolContext

from app.model import get_model
from app.oracle import Ask, Call, To, ran


def set_plan(plan: str, tool_context: ToolContext) -> dict:
    """Change the customer's plan."""
    ran("set_plan", plan=plan)
    tool_context.state["plan"] = plan
    return {"status": "success"}


def build_agent():
    billing = Agent(
        name="billing",
        model=get_model(),
        description="Handles plans.",
        instruction="You are BILLING. The plan is {plan?}.",
        tools=[set_plan],
    )
    survey = Agent(
        name="survey",
        mode="task",
        model=get_model(),
        description="Collects a rating.",
        instruction="You are the SURVEYOR.",
    )
    return Agent(
        name="desk",
        model=get_model(),
        instruction="You are the DESK.",
        sub_agents=[billing, survey],
    )


CONVERSATION = [
    Ask(
        "Upgrade me",
        Call("transfer_to_agent", {"agent_name": "billing"}),
        To("BILLING", Call("set_plan", {"plan": "gold"}), "You have gold."),
    ),
    Ask("Hello", To("DESK", "How can I help?"), user="ben"),
    Ask("Which plan is that?", To("The plan is gold", "Gold.")),
]
CONVERSATION_TASK = [
    Ask("Let me rate you", Call("survey", {"request": "Get a rating."}), "From 1 to 5?"),
    Ask("4", To("SURVEYOR", Call("finish_task", {"result": "4"})), To("DESK", "Thank you.")),
    Ask("Bye", To("DESK", "Goodbye.")),
]
