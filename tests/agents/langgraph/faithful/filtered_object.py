"""A structured response, which LangChain parses before the filter sees its text."""

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain.agents.structured_output import ProviderStrategy
from pydantic import BaseModel

from app.model import get_model


class Card(BaseModel):
    account: str
    kind: str = "debit"


def build_agent():
    hide = PIIMiddleware("account", detector=r"\d{4}-\d{4}-\d{4}", apply_to_output=True)
    return create_agent(get_model(), response_format=ProviderStrategy(Card), middleware=[hide])
