"""A writer and an editor, one after the other."""

from agent_framework.orchestrations import SequentialBuilder

from app.faithful._cast import member
from app.oracle import Ask, To

REQUIRES = ["agent-framework-orchestrations"]


def build_agent():
    team = [member("writer"), member("editor")]
    return SequentialBuilder(participants=team).build().as_agent(name="desk")


CONVERSATION = [
    Ask("A slogan for lanterns", To("WRITER", "Rough draft"), To("EDITOR", "Final wording")),
    Ask("Shorter", To("WRITER", "Draft"), To("EDITOR", "Final")),
    Ask("One for boats", To("WRITER", "Floats"), To("EDITOR", "It floats"), user="ben"),
]
