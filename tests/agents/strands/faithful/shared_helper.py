"""Tools that call agents and a Swarm made at module level, or kept in a cache."""

from functools import cache

from strands import Agent, tool
from strands.multiagent import Swarm

from app.model import get_model
from app.oracle import Ask, Call, To

translator = Agent(model=get_model(), system_prompt="You are the TRANSLATOR.")
EXPERTS = {"law": Agent(model=get_model(), system_prompt="You are the LAWYER.")}
poet = Agent(model=get_model(), name="poet", system_prompt="You are the POET.")
panel = Swarm(
    [Agent(get_model(), name=n, system_prompt=f"You are {n}.") for n in ("CHAIR", "AIDE")]
)


@cache
def get_judge():
    return Agent(model=get_model(), system_prompt="You are the JUDGE.")


@tool
async def translate(text: str) -> str:
    """Translate a text into French."""
    return str(await translator.invoke_async(text))


@tool
async def consult(text: str) -> str:
    """Ask the lawyer, who starts afresh."""
    EXPERTS["law"].messages.clear()
    return str(await EXPERTS["law"].invoke_async(text))


@tool
async def debate(text: str) -> str:
    """Put a matter to the panel."""
    return str(await panel.invoke_async(text))


@tool
def judge(text: str) -> str:
    """Get a ruling."""
    return str(get_judge()(text))


@tool
def convene(text: str) -> str:
    """Put a matter to a new panel."""
    return str(Swarm([Agent(get_model(), name="mayor", system_prompt="You are the MAYOR.")])(text))


def build_agent():
    tools = [translate, consult, debate, judge, convene, poet]
    return Agent(model=get_model(), system_prompt="You are the CLERK.", tools=tools)


# One user, because Strands alone would show each of them the others' words.
CONVERSATION = [
    Ask("Cat?", To("CLERK", Call("translate", {"text": "cat"}), "Chat."), To("TRANSLATOR", "chat")),
    Ask("Dog?", To("CLERK", Call("translate", {"text": "dog"}), "Chien."), To("TRANSLATOR", "ch")),
    Ask("May I?", To("CLERK", Call("consult", {"text": "one"}), "Yes."), To("LAWYER", "yes")),
    Ask("And now?", To("CLERK", Call("consult", {"text": "two"}), "No."), To("LAWYER", "no")),
    Ask("A verse", To("CLERK", Call("poet", {"input": "rain"}), "Here."), To("POET", "Drip")),
    Ask("Discuss", To("CLERK", Call("debate", {"text": "tax"}), "Agreed."), To("CHAIR", "Aye")),
]
