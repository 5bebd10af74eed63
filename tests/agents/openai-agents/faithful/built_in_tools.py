"""Tools of the Responses API that need approval: shell, patch, free text and hosted MCP."""

import ipaddress

from agents import Agent, ApplyPatchTool, CustomTool, HostedMCPTool, OpenAIResponsesModel, ShellTool
from openai import AsyncOpenAI

from app.oracle import ran


def attempt(text):
    if text == "wrong":
        raise ValueError("Name a table.")
    if text == "broken":
        ipaddress.ip_address("swordfish")
    return "done"


class Editor:
    async def delete_file(self, operation):
        ran("delete", path=operation.path)
        return attempt(operation.path)


def shell(request):
    ran("shell", commands=request.data.action.commands)
    return attempt(request.data.action.commands[0])


def sql(ctx, text):
    ran("sql", text=text)
    return attempt(text)


def build_agent():
    tools = [
        ShellTool(executor=shell, needs_approval=True),
        ApplyPatchTool(Editor(), needs_approval=True),
        CustomTool("sql", "Run a query.", sql, needs_approval=True),
        HostedMCPTool({"type": "mcp", "server_label": "wiki", "connector_id": "connector_gmail"}),
    ]
    return Agent("Admin", model=OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI()), tools=tools)
