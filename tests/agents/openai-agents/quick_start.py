"""As in the SDK's quick start: a module-level agent, no model, a plain blocking tool.

The one addition puts a local trace collector in the uploader's place.
"""

import ipaddress
import os

from agents import Agent, ToolOutputImage, TracingProcessor, function_tool, set_trace_processors

from app import probes


class Collector(TracingProcessor):
    def on_trace_start(self, trace):
        with open(os.environ["TRACES"], "a") as file:
            file.write("trace\n")

    on_trace_end = on_span_start = on_span_end = force_flush = shutdown = lambda *_, **__: None


set_trace_processors([Collector()])


@function_tool
def get_weather(city: str) -> str:
    return str(ipaddress.ip_address("secret-in-exception"))


@function_tool
def picture():
    return ToolOutputImage(image_url="data:image/png;base64,AP8Q/w==")


agent = Agent(
    name="Assistant",
    instructions="You are a helpful assistant",
    tools=[get_weather, picture, function_tool(probes.block)],
)


def build_agent():
    return agent
