"""An MCP server of the agent's own, one of whose tools needs approval."""

import sys

from agents import Agent
from agents.mcp import MCPServerStdio

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny

wiki = MCPServerStdio(
    {"command": sys.executable, "args": ["-m", "app.faithful._wiki"]},
    name="wiki",
    require_approval={"erase": "always"},
    client_session_timeout_seconds=60,
)
CREATE_APP = {"lifespan": lambda app: wiki}


def build_agent():
    return Agent("Librarian", model=get_model(), mcp_servers=[wiki])


CONVERSATION = [
    Ask("Owls?", Call("read", {"page": "owls"}), Call("erase", {"page": "owls"})),
    Approve(Call("erase", {"page": "cats"})),
    Deny("Only the owls."),
    Ask("Thanks", "You are welcome."),
]
