"""Research in parallel, a draft, and a loop that refines it until a tool ends the loop."""

from google.adk.agents import Agent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import exit_loop

from app.model import get_model
from app.oracle import Ask, Call, Delay, To


def agent(name, instruction, key, **options):
    return Agent(name=name, model=get_model(), instruction=instruction, output_key=key, **options)


def build_agent():
    research = [agent("pros", "List the PROS.", "pros"), agent("cons", "List the CONS.", "cons")]
    critic = agent("critic", "You are the CRITIC of: {draft}", "notes", include_contents="none")
    refiner = agent("refiner", "You are the REFINER. Apply: {notes}", "draft", tools=[exit_loop])
    steps = [
        ParallelAgent(name="research", sub_agents=research),
        agent("writer", "You are the WRITER. Weigh {pros} against {cons}", "draft"),
        LoopAgent(name="polish", sub_agents=[critic, refiner], max_iterations=2),
    ]
    return SequentialAgent(name="essay", sub_agents=steps)


CONVERSATION = [
    Ask(
        "On lanterns",
        To("PROS", "Bright."),
        To("CONS", Delay(0.5), "Hot."),
        To("WRITER", "Rough draft"),
        To("CRITIC", "Too short.", "Good."),
        To("REFINER", "Final wording", Call("exit_loop")),
    ),
    Ask(
        "On candles",
        To("PROS", "Cheap."),
        To("CONS", Delay(0.5), "Dim."),
        To("WRITER", "First"),
        To("CRITIC", "No.", "Still no."),
        To("REFINER", "Second", "Third"),
    ),
]
