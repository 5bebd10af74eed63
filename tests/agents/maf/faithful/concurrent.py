"""Two experts at once, whose answers the framework gathers."""

from agent_framework.orchestrations import ConcurrentBuilder

from app.faithful._cast import member
from app.oracle import Ask, Delay, To

REQUIRES = ["agent-framework-orchestrations"]
ALL_ANSWER = True


def build_agent():
    return ConcurrentBuilder(participants=[member("lawyer"), member("seller")]).build().as_agent()


CONVERSATION = [
    Ask("An e-bike", To("LAWYER", "Mind the law"), To("SELLER", Delay(0.2), "Sell it")),
    Ask("A scooter", To("LAWYER", "Worse"), To("SELLER", Delay(0.2), "Better")),
]
