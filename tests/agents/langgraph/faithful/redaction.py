"""Middleware that takes account numbers out of the model's answer."""

import re

from langchain.agents import create_agent
from langchain.agents.middleware import after_model

from app.model import get_model
from app.oracle import Ask


@after_model
def hide_accounts(state, runtime):
    answer = state["messages"][-1]
    clean = re.sub(r"\d{4}-\d{4}-\d{4}", "[hidden]", answer.text)
    return {"messages": [answer.model_copy(update={"content": clean})]}


def build_agent():
    return create_agent(get_model(), middleware=[hide_accounts])


CONVERSATION = [Ask("My account?", "Your account is 4417-2290-8831."), Ask("Thanks", "Welcome.")]
