"""A callback, a plugin and a custom agent written for ADK's default, which is not to stream."""

from google.adk.agents import Agent, BaseAgent
from google.adk.apps import App
from google.adk.plugins import BasePlugin

from app.model import get_model
from app.oracle import ran

SETTINGS = {"stream_text": "live"}


def number(callback_context, llm_response):
    count = callback_context.state["replies"] = callback_context.state.get("replies", 0) + 1
    llm_response.content.parts[0].text += f" (reply {count})"


class Audit(BasePlugin):
    async def after_model_callback(self, *, callback_context, llm_response):
        ran("after_model")

    async def on_event_callback(self, *, invocation_context, event):
        if event.content:
            ran("on_event")


class Relay(BaseAgent):
    async def _run_async_impl(self, ctx):
        async for event in self.sub_agents[0].run_async(ctx):
            if event.content:
                ran("relay")
            yield event


def build_agent():
    counter = Agent(name="counter", model=get_model(), after_model_callback=number)
    root = Relay(name="relay", sub_agents=[counter])
    return App(name="office", root_agent=root, plugins=[Audit("audit")])
