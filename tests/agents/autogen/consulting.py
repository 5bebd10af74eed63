"""An agent whose tool asks another agent."""

from autogen_agentchat.agents import AssistantAgent

from app.model import get_model


async def consult(question: str) -> str:
    """Ask the expert."""
    done = await AssistantAgent("expert", get_model()).run(task=question)
    return done.messages[-1].content


def build_agent():
    return AssistantAgent(
        name="assistant",
        model_client=get_model(),
        system_message="You are under test.",
        tools=[consult],
        model_client_stream=True,
        max_tool_iterations=10,
    )
