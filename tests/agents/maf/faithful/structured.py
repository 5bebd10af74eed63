"""An answer that is an object."""

from pydantic import BaseModel

from app.faithful._cast import member
from app.oracle import Ask


class Ticket(BaseModel):
    topic: str
    urgent: bool = False


def build_agent():
    return member("clerk", default_options={"response_format": Ticket})


CONVERSATION = [
    Ask("I was billed twice", {"topic": "billing", "urgent": True}),
    Ask("And a typo", {"topic": "docs"}),
]
