"""One agent with one tool."""

from strands import Agent, tool

from app.model import get_model
from app.oracle import Ask, Call, ran


@tool
def weather(city: str) -> str:
    """Tell the weather in a city."""
    ran("weather", city=city)
    return f"Rain in {city}."


def build_agent():
    return Agent(model=get_model(), system_prompt="You are the FORECASTER.", tools=[weather])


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
