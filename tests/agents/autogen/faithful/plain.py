"""One agent with one tool."""

from autogen_agentchat.agents import AssistantAgent

from app.model import get_model
from app.oracle import Ask, Call, ran


def weather(city: str) -> str:
    """Tell the weather in a city."""
    ran("weather", city=city)
    return f"Rain in {city}."


def build_agent():
    return AssistantAgent(
        "forecaster",
        get_model(),
        system_message="You are the FORECASTER.",
        tools=[weather],
        reflect_on_tool_use=True,
    )


CONVERSATION = [
    Ask("Hello", "Hello there."),
    Ask("Is it wet in Oslo?", Call("weather", {"city": "Oslo"}), "It rains."),
    Ask("Who is there?", "Only you.", user="ben"),
    Ask(
        "And further south?",
        [Call("weather", {"city": "Rome"}), Call("weather", {"city": "Porto"})],
        "There too.",
    ),
    Ask("Thanks", "You are welcome."),
]
