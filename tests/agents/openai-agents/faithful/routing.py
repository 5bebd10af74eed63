"""Handoffs made by hand that pick their agent when called, among clones that share a name."""

from types import SimpleNamespace

from agents import Agent, Handoff, function_tool, handoff

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


@function_tool(needs_approval=True)
def enrol() -> str:
    """Enrol the pupil."""
    ran("enrol")
    return "Enrolled."


tutor = Agent("Tutor", instructions="Teach in French.", model=get_model(), tools=[enrol])
TUTORS = {"fr": tutor, "de": tutor.clone(instructions="Teach in German.")}
school = SimpleNamespace(head=Agent("Head", instructions="Run the school.", model=get_model()))
SCHEMA = {"type": "object", "properties": {"language": {"type": "string"}}}


async def to_tutor(ctx, arguments):
    return TUTORS["de" if "de" in arguments else "fr"]


async def to_head(ctx, arguments):
    return school.head


def build_agent():
    ways = [
        Handoff("find_tutor", "Find a tutor.", SCHEMA, to_tutor, "Tutor", strict_json_schema=False),
        Handoff("complain", "Complain.", SCHEMA, to_head, "Head", strict_json_schema=False),
        handoff(school.head, is_enabled=False),
    ]
    return Agent("Office", model=get_model(), handoffs=ways)


CONVERSATION = [
    Ask("German, please", Call("find_tutor", {"language": "de"}), Call("enrol")),
    Ask("French, please", Call("find_tutor", {"language": "fr"}), "Bonjour.", user="ben"),
    Approve("Guten Tag."),
    Ask("More", Call("enrol")),
    Approve("Mehr."),
    Ask("More", "Encore.", user="ben"),
    Ask("This is bad", Call("complain", {"language": "en"}), "Sorry.", user="cy"),
    Ask("Very bad", "Very sorry.", user="cy"),
]
