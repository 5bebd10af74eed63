"""Answers that are objects: a model with a validator, and a list after a handoff."""

import re
from datetime import date

from agents import Agent
from pydantic import BaseModel, field_validator

from app.model import get_model
from app.oracle import Ask, Call


class Event(BaseModel):
    name: str
    day: date

    @field_validator("name")
    @classmethod
    def hide_numbers(cls, name):
        return re.sub(r"\d{4,}", "[hidden]", name)


def build_agent():
    lister = Agent("Lister", model=get_model(), output_type=list[str])
    return Agent("Calendar", model=get_model(), output_type=Event, handoffs=[lister])


CONVERSATION = [
    Ask("The fair is on 17 May", {"name": "Fair", "day": "2030-05-17"}),
    Ask("Call 5550100 then", {"name": "Call 5550100", "day": "2030-05-18"}),
    Ask("List them", Call("transfer_to_lister"), {"response": ["Fair", "Call"]}),
    Ask("And next year's?", {"response": []}),
]
