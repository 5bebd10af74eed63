"""Module-level agents inside tools: one plain and behind a gate, one with a thread of its own."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran


@tool
def send(to: str) -> str:
    """Send the letter."""
    ran("send", to=to)
    return f"Sent to {to}."


clerk = create_agent(
    get_model(),
    [send],
    system_prompt="You are the CLERK.",
    middleware=[HumanInTheLoopMiddleware({"send": True})],
)
translator = create_agent(
    get_model(), system_prompt="You are the TRANSLATOR.", checkpointer=InMemorySaver()
)


@tool
def mail(request: str) -> str:
    """Have a letter sent."""
    return clerk.invoke({"messages": [request]})["messages"][-1].text


@tool
async def translate(text: str) -> str:
    """Translate into French."""
    done = await translator.ainvoke({"messages": [text]}, {"configurable": {"thread_id": "1"}})
    return done["messages"][-1].text


def build_agent():
    gate = HumanInTheLoopMiddleware({"mail": True})
    return create_agent(get_model(), [mail, translate], middleware=[gate])


CONVERSATION = [
    Ask("Write to Bo", Call("mail", {"request": "Greet Bo"})),
    Approve(To("CLERK", Call("send", {"to": "Bo"})), arguments={"request": "Thank Bo"}),
    Approve(To("CLERK", "It is sent."), "Bo is thanked."),
    Ask("Cat?", Call("translate", {"text": "cat"}), To("TRANSLATOR", "chat"), "Chat."),
    Ask("Dog?", Call("translate", {"text": "dog"}), To("TRANSLATOR", "chien"), "Chien."),
]
