"""An AgentTool and a TeamTool made at module level, and an agent that a function calls."""

from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_agentchat.tools import AgentTool, TeamTool

from app.faithful._parts import agent, look_up, refund
from app.oracle import Approve, Ask, Call, To

expert = AgentTool(agent("expert", look_up, refund), return_value_as_last_message=True)
pair = [agent("writer"), agent("clerk", refund)]
desk = TeamTool(
    RoundRobinGroupChat(pair, termination_condition=MaxMessageTermination(3)), "desk", "A team."
)
translator = agent("translator", refund)
speller = agent("speller")


async def translate(task: str) -> str:
    """Translate a text into French."""
    return (await translator.run(task=task)).messages[-1].to_text()


async def spell(task: str) -> str:
    """Spell a word."""
    await speller.on_reset(None)
    return (await speller.run(task=task)).messages[-1].to_text()


def build_agent():
    return agent("lead", expert, desk, translate, spell)


CONVERSATION = [
    Ask(
        "Ask everyone",
        To("LEAD", Call("translate", {"task": "cat"}), Call("spell", {"task": "one"})),
        To("LEAD", Call("expert", {"task": "Refund A"})),
        To("TRANSLATOR", "chat"),
        To("SPELLER", "o n e"),
        To("EXPERT", Call("look_up", {"order": "A"}), Call("refund", {"amount": 5})),
    ),
    Approve(
        To("EXPERT", "Refunded A."),
        To("LEAD", Call("desk", {"task": "Refund B"})),
        To("WRITER", "A letter."),
        To("CLERK", Call("refund", {"amount": 6})),
    ),
    Approve(To("CLERK", "Refunded B."), To("LEAD", "Both done.")),
    Ask(
        "Again",
        To("LEAD", Call("translate", {"task": "dog"}), Call("spell", {"task": "two"})),
        To("LEAD", Call("expert", {"task": "Recall A"}), "Recalled."),
        To("TRANSLATOR", "chien"),
        To("SPELLER", "t w o"),
        To("EXPERT", "It was late."),
    ),
]
