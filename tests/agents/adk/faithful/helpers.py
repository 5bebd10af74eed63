"""Helpers as tools, made at module level: two agents, a workflow and a generator."""

from google.adk import Agent, Event, Workflow
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool

from app.model import get_model
from app.oracle import Ask, Call, To, ran


def helper(name, **options):
    return Agent(name=name, model=get_model(), instruction=f"You are {name.upper()}.", **options)


async def download(url: str):
    """Fetch a page."""
    yield Event(message="Halfway there", partial=True)
    yield "The page."


def explode() -> str:
    """Fail."""
    raise ConnectionError("login failed with password swordfish")


class Audit(BasePlugin):
    async def before_model_callback(self, *, callback_context, llm_request):
        ran("audit", agent=callback_context.agent_name)


translator = AgentTool(helper("translator"))
poet = AgentTool(helper("poet", tools=[explode]), skip_summarization=True, include_plugins=False)
digest = Workflow(name="digest", description="Shortens.", edges=[("START", helper("shortener"))])


def build_agent():
    clerk = helper("clerk", tools=[translator, poet, digest, download])
    return App(name="office", root_agent=clerk, plugins=[Audit("audit")])


CONVERSATION = [
    Ask("Translate", Call("translator", {"request": "my secret"}), "mon secret", "It is done."),
    Ask("Translate", Call("translator", {"request": "a cat"}), "un chat", "Done.", user="ben"),
    Ask("A poem", Call("poet", {"request": "On rain"}), To("POET", "Drip, drop.")),
    Ask("Shorten", Call("digest", {"request": "A long text"}), "Short", "I shortened it."),
    Ask("Fetch", Call("download", {"url": "page"}), "I have it."),
]
