"""An application that has set a runner of its own, which a blocking tool reaches too."""

from agents import Agent, Runner, function_tool
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from app.model import get_model
from app.oracle import Ask, Call, To, ran

EARLIER = get_default_agent_runner()


class Audited(AgentRunner):
    run, run_streamed = EARLIER.run, EARLIER.run_streamed

    def run_sync(self, starting_agent, input, **options):
        if starting_agent.name == "audited":
            ran("audit", input=input)
        return EARLIER.run_sync(starting_agent, input, **options)


set_default_agent_runner(Audited())


@function_tool
def consult(text: str) -> str:
    """Ask the expert."""
    return Runner.run_sync(
        Agent("audited", instructions="EXPERT", model="gpt-5"), text
    ).final_output


def build_agent():
    return Agent("desk", instructions="DESK", model=get_model(), tools=[consult])


CONVERSATION = [
    Ask("Why?", To("DESK", Call("consult", {"text": "Why?"}), "So."), To("EXPERT", "So"))
]
