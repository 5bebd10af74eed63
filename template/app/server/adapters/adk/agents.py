"""What the owner's agent is made of, and which parts of it cannot be served."""

from collections.abc import Iterator

from google.adk.agents import LlmAgent
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import BaseNode

from app.server.adapters.inspection import fixed_history, walk
from app.server.errors import StartupError

# By class name, since importing some of these needs packages that may not be installed.
UNSUPPORTED = {
    "LangGraphAgent": "keeps its history outside the session",
    "ManagedAgent": "keeps its history outside the session",
    "RemoteA2aAgent": "keeps its history outside the session",
    "LoadArtifactsTool": "needs an artifact service, which the server does not have",
    "LoadMemoryTool": "needs a memory service, which the server does not have",
    "PreloadMemoryTool": "needs a memory service, which the server does not have",
}


def members(node: BaseNode) -> Iterator[BaseNode]:
    """The node and all below it that write to its session."""
    return walk(node, _children)


def _children(node: BaseNode) -> list[BaseNode]:
    return [*getattr(node, "sub_agents", ()), *getattr(getattr(node, "graph", None), "nodes", ())]


def tool_names(node: BaseNode | None) -> set[str | None]:
    """None stands for a toolset, whose tools are known only during a turn."""
    tools = getattr(node, "tools", ())
    return {getattr(tool, "name", None) or getattr(tool, "__name__", None) for tool in tools}


def cannot_resume(node: BaseNode) -> str | None:
    """Why the agent must not pause, if it is a step of something that an agent transferred to."""
    group = None
    while parent := getattr(node, "parent_agent", None):
        if not isinstance(parent, LlmAgent):
            group = parent
        elif group:
            return f"after a pause ADK would skip the rest of {group.name}, as it is a sub-agent"
        node = parent
    return None


def refuse_unsupported(root: BaseNode, inside: str | None = None) -> None:
    for node in members(root):
        tools = node.tools if isinstance(node, LlmAgent) else []
        for part in (node, *tools):
            for kind in type(part).__mro__:
                if reason := UNSUPPORTED.get(kind.__name__):
                    raise StartupError(f"Remove the {kind.__name__} ({node.name}): it {reason}.")
        request = getattr(getattr(node, "model", None), "extra_request_args", {})
        if problem := fixed_history(request):
            raise StartupError(f"{node.name} cannot be served. {problem}")
        for tool in tools:
            if getattr(tool, "_require_confirmation", False) and (
                reason := inside or cannot_resume(node)
            ):
                raise StartupError(
                    f"A tool of {node.name} needs approval, but {reason}. Give that tool to the "
                    "root agent, or to an Agent among its sub_agents."
                )
            if isinstance(tool, AgentTool) and tool.agent.parent_agent is not node:
                if not tool.include_plugins:
                    raise StartupError(
                        f"The AgentTool {tool.name} has include_plugins=False, which would hide "
                        "its model calls and tool errors from the server. Remove that argument."
                    )
                refuse_unsupported(tool.agent, f"ADK cannot pause inside the AgentTool {tool.name}")
