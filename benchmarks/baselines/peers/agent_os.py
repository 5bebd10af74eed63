"""Agno's AgentOS, with its adapter for LangGraph."""

import os

from agent import build_agent
from agno.agents.langgraph import LangGraphAgent
from agno.db.sqlite import SqliteDb
from agno.os import AgentOS

agent = LangGraphAgent(id="agent", graph=build_agent(), db=SqliteDb(db_file="sessions.db"))
agent_os = AgentOS(agents=[agent], telemetry=False)
agent_os.serve(agent_os.get_app(), host="127.0.0.1", port=int(os.environ["PORT"]))
