"""An App that summarises its older turns."""

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig

from app.model import get_model
from app.oracle import Ask


def build_agent():
    config = EventsCompactionConfig(compaction_interval=2, overlap_size=0)
    agent = Agent(name="talker", model=get_model())
    return App(name="chat", root_agent=agent, events_compaction_config=config)


CONVERSATION = [
    Ask("One", "First."),
    Ask("Two", "Second.", "They counted to two."),
    Ask("Three", "Third."),
    Ask("Four", "Fourth.", "They counted to four."),
    Ask("Five", "Fifth."),
]
