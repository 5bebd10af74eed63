"""Callbacks and plugins that take secrets out of prompts, results and answers."""

import re

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool
from google.genai.types import Content, Part

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


def said(text, role="model"):
    return Content(role=role, parts=[Part(text=text)])


def text_of(message):
    whole = message.content and not message.partial
    return "".join(part.text or "" for part in message.content.parts) if whole else ""


def find_account(name: str) -> dict:
    """Look up an account."""
    ran("find_account", name=name)
    return {"owner": name, "pin": "9921"}


def hide_pin(tool, args, tool_context, tool_response):
    return tool_response | {"pin": "[hidden]"} if "pin" in tool_response else None


def capitalise(tool, args, tool_context):
    args["name"] = args["name"].title()


def hide_accounts(callback_context, llm_response):
    text = text_of(llm_response)
    if "gossip" in text:
        return LlmResponse()
    if (clean := re.sub(r"\d{4}-\d{4}-\d{4}", "[hidden]", text)) != text:
        return LlmResponse(content=said(clean))
    return None


def no_homework(callback_context, llm_request):
    if "homework" in (callback_context.user_content.parts[0].text or ""):
        return LlmResponse(content=said("Do it yourself."))
    return None


class Privacy(BasePlugin):
    async def on_user_message_callback(self, *, invocation_context, user_message):
        text = user_message.parts[0].text or ""
        return said(text.replace("swordfish", "***"), "user") if "swordfish" in text else None

    async def after_model_callback(self, *, callback_context, llm_response):
        if "@" in (text := text_of(llm_response)):
            return LlmResponse(content=said(re.sub(r"\S+@\S+", "[email]", text)))
        return None

    async def on_event_callback(self, *, invocation_context, event):
        if "Bluebird" in (text := text_of(event)):
            return Event(author=event.author, content=said(text.replace("Bluebird", "[project]")))
        return None


def build_agent():
    teller = Agent(
        name="teller",
        model=get_model(),
        tools=[FunctionTool(find_account, require_confirmation=True)],
        before_model_callback=no_homework,
        after_model_callback=hide_accounts,
        before_tool_callback=capitalise,
        after_tool_callback=hide_pin,
    )
    return App(name="bank", root_agent=teller, plugins=[Privacy("privacy")])


CONVERSATION = [
    Ask("My password is swordfish", Call("find_account", {"name": "ana"})),
    Approve("Your account is 4417-2290-8831."),
    Ask("Do my homework"),
    Ask("Who can help?", "Write to bo@bank.example today."),
    Ask("What is new?", "Bluebird is."),
    Ask("Thanks", "You are welcome."),
]
