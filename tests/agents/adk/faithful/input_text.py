"""A workflow whose schema has one required text."""

from google.adk import Workflow
from pydantic import BaseModel

from app.oracle import Ask

BARE, TEXT_KEY = "_inputs", "topic"


class Brief(BaseModel):
    topic: str
    times: int = 1


def shout(node_input: Brief):
    return {"title": node_input.topic.upper() * node_input.times}


def build_agent():
    return Workflow(name="titles", input_schema=Brief, edges=[("START", shout)])


CONVERSATION = [Ask("cats"), Ask({"topic": "ha", "times": 2}), Ask('{"topic": "dogs"}')]
