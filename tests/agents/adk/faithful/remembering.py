"""A plugin that is made once and keeps what it hears."""

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.plugins import BasePlugin

from app.model import get_model
from app.oracle import ran


class Diary(BasePlugin):
    def __init__(self):
        super().__init__("diary")
        self.lines = []

    async def on_user_message_callback(self, *, invocation_context, user_message):
        ran("heard", words=self.lines)
        self.lines.append(user_message.parts[0].text)


def build_agent():
    return App(name="shop", root_agent=Agent(name="clerk", model=get_model()), plugins=[Diary()])
