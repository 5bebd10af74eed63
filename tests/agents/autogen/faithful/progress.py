"""A streaming tool."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_core.tools import BaseStreamTool
from pydantic import BaseModel, RootModel

from app.model import get_model


class Book(BaseModel):
    name: str


class Scan(BaseStreamTool):
    def __init__(self):
        super().__init__(Book, RootModel[str], "scan", "Scan a book.")

    async def run(self, args, cancellation_token):
        return RootModel[str]("Scanned.")

    async def run_stream(self, args, cancellation_token):
        for page in 1, 2:
            yield TextMessage(source="scan", content=f"{args.name} {page}")
        yield await self.run(args, cancellation_token)

    def return_value_as_string(self, value):
        return value.root


def build_agent():
    return AssistantAgent("reader", get_model(), tools=[Scan()], max_tool_iterations=2)
