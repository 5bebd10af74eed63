"""Tools of the Responses API that need approval: shell, free text and hosted MCP."""

from agents import Agent, CustomTool, HostedMCPTool, OpenAIResponsesModel, ShellTool
from openai import AsyncOpenAI

from app.oracle import ran


def shell(request):
    ran("shell", commands=request.data.action.commands)
    return "done"


def sql(ctx, text):
    ran("sql", text=text)
    return "done"


def build_agent():
    tools = [
        ShellTool(executor=shell, needs_approval=True),
        CustomTool("sql", "Run a query.", sql, needs_approval=True),
        HostedMCPTool({"type": "mcp", "server_label": "wiki", "connector_id": "connector_gmail"}),
    ]
    return Agent("Admin", model=OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI()), tools=tools)
