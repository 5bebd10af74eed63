"""The tools that the server adds to an agent, and what it can learn of the agent's own."""

from typing import Any

from google.adk.agents import Context, LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import BaseNode
from google.genai.types import FunctionDeclaration

from ...core.context import current_turn
from ..contract import RUN, ExternalTool
from .agents import tools_of


class AddedTool(BaseTool):
    def __init__(self, tool: ExternalTool) -> None:
        super().__init__(
            name=tool.name, description=tool.description, is_long_running=tool.call is None
        )
        self._tool = tool

    def _get_declaration(self) -> FunctionDeclaration:
        return FunctionDeclaration(
            name=self.name,
            description=self.description,
            parameters_json_schema=self._tool.parameters,
        )

    async def check_require_confirmation(self, args: dict[str, Any], tool_context: Context) -> bool:
        return self._tool.needs_approval

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> str | None:
        return await self._tool.call(args) if self._tool.call else None


class ServerTools(BaseToolset):
    """The running turn's added tools, less the client's."""

    async def get_tools(self, readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        if (run := RUN.get()) and readonly_context and in_session(readonly_context):
            return [AddedTool(tool) for tool in run.tools if tool.call]
        return []


def in_session(context: ReadonlyContext) -> bool:
    """False inside an AgentTool, which runs on a session of its own and cannot pause."""
    return context.session.id == current_turn().session_id


def register(agent: LlmAgent, tools: list[ExternalTool]) -> None:
    """Put the server's tools among the agent's own, where adding them to requests is not enough.

    ADK looks there for a call that was approved, and to learn that Gemini must be given an output
    schema as a tool. Elsewhere this would change how a schema is sent, for no gain.
    """
    if not tools or any(isinstance(tool, ServerTools) for tool in agent.tools):
        return
    with_role = run.tool_calls.approvers.rules if (run := RUN.get()) else {}
    gated = any(tool.needs_approval or tool.name in with_role for tool in tools)
    if gated or (agent.output_schema and "gemini" in agent.canonical_model.model):
        agent.tools = [*agent.tools, ServerTools()]


def own_tools(node: BaseNode) -> dict[str | None, Any]:
    """By name. None stands for a toolset, whose tools are known only during a turn."""
    tools = (FunctionTool(t) if _is_function(t) else t for t in tools_of(node))
    return {getattr(t, "name", None): t for t in tools if not isinstance(t, ServerTools)}


def parameters(tool: BaseTool) -> dict[str, Any] | None:
    if not (declared := tool._get_declaration()):
        return None
    schema = declared.parameters_json_schema
    if schema is None and declared.parameters:
        schema = declared.parameters.json_schema.model_dump(
            mode="json", by_alias=True, exclude_none=True
        )
    found: dict[str, Any] = schema or {"type": "object", "properties": {}}
    return {"additionalProperties": False} | found if "properties" in found else found


def _is_function(tool: Any) -> bool:
    return callable(tool) and not isinstance(tool, BaseTool | BaseToolset)
