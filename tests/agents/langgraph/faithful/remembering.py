"""Middleware that is made once and keeps what it hears."""

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware

from app.model import get_model
from app.oracle import ran


class Diary(AgentMiddleware):
    def __init__(self):
        self.lines = []

    def wrap_model_call(self, request, handler):
        ran("heard", words=self.lines)
        self.lines.append(request.messages[-1].text)
        return handler(request)


def build_agent():
    return create_agent(get_model(), middleware=[Diary()])
