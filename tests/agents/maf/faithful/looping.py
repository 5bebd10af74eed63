"""A harness that runs until it says DONE, whose client has a limit and whose provider filters."""

from agent_framework import create_harness_agent
from agent_framework.openai import OpenAIChatCompletionClient

from app.faithful._cast import today
from app.faithful.idioms import Provider


def build_agent():
    limit = {"max_iterations": 20}
    return create_harness_agent(
        OpenAIChatCompletionClient(model="small", function_invocation_configuration=limit),
        tools=[today],
        context_providers=[Provider("provider")],
        disable_web_search=True,
        loop_should_continue=lambda last_result, **_: "DONE" not in last_result.text,
    )
