"""An agent with nested agents. HARNESS makes it a harness; EDITED applies its owner's edits."""

import os

from agent_framework import Agent, Content, WorkflowBuilder, create_harness_agent, tool
from agent_framework.exceptions import UserInputRequiredException
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

from app import probes
from app.model import get_model
from app.tools import add_note, list_notes

EDITED = os.environ.get("EDITED", "")


async def picture():
    return Content.from_data(b"\x00\xff\x10\xff", "image/png")


async def flow(task: str):
    workflow = WorkflowBuilder(start_executor=Agent(get_model(), name="step")).build()
    return (await workflow.as_agent(name="flow").run(task)).text


async def sign_in():
    raise UserInputRequiredException([Content.from_oauth_consent_request("http://localhost/")])


def build_agent():
    own_client = OpenAIChatCompletionClient(model="small")
    helper = Agent(own_client, name="ask", tools=[probes.explode, probes.count])
    keeper = Agent(get_model(), name="keeper", tools=[add_note])
    tools = [add_note, list_notes, picture, flow, sign_in, probes.touch]
    tools += [
        tool(probes.spend, approval_mode="always_require"),
        helper.as_tool(),
        keeper.as_tool(propagate_session=True),
        probes.count
        if EDITED
        else tool(probes.spend, name="retired", approval_mode="always_require"),
    ]
    client, name = OpenAIChatClient(model="large"), f"main{EDITED}"
    if os.environ.get("HARNESS"):
        return create_harness_agent(
            client,
            name=name,
            agent_instructions=name,
            tools=tools,
            max_context_window_tokens=100_000,
            max_output_tokens=1000,
        )
    return Agent(client, name, name=name, tools=tools)
