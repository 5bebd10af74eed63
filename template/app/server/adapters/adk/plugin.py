"""The server's part in every model call and tool call, nested agents' included."""

import inspect
from typing import Any

from google.adk.agents import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import Session
from google.adk.tools.base_tool import BaseTool
from google.genai.types import FunctionDeclaration

from app.server.adapters.contract import (
    ExternalTool,
    Run,
)
from app.server.adapters.tool_calls import (
    as_call,
    result_text,
    tool_failure,
)

Result = dict[str, Any] | None


class TurnPlugin(BasePlugin):
    def __init__(self, run: Run, session: Session) -> None:
        super().__init__("agent_server")
        self._run = run
        self._session = session
        self.unanswered: set[str | None] = set()
        """Calls whose result has to come from the client."""

    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> None:
        self._run.model_calls.before()
        if self._in_session(callback_context):
            tools = [tool for tool in self._run.tools if tool.name not in llm_request.tools_dict]
            llm_request.append_tools([_ExternalTool(tool) for tool in tools])
            if self._run.instructions:
                llm_request.append_instructions([self._run.instructions])

    async def after_model_callback(
        self, *, callback_context: Context, llm_response: LlmResponse
    ) -> None:
        if not llm_response.partial and (usage := llm_response.usage_metadata):
            read = usage.prompt_token_count or 0
            # Providers differ on whether reasoning is among the candidates' tokens.
            written = max((usage.total_token_count or 0) - read, usage.candidates_token_count or 0)
            self._run.model_calls.after(read, written)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> Result:
        call = as_call(tool_context.function_call_id, tool.name, tool_args)
        verdict = self._run.tool_calls.before(call)
        if isinstance(verdict, str):
            return {"result": verdict}
        arguments = dict(verdict.arguments)
        tool_args.clear()
        tool_args.update(arguments)
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> Result:
        self._run.tool_calls.after(tool_context.function_call_id or "", result_text(result))
        if tool_context.actions.requested_tool_confirmations:
            tool_context.actions.skip_summarization = True  # or the model would go on meanwhile
        elif tool.is_long_running and not result and self._in_session(tool_context):
            # Otherwise another call's result would go to the model without this one's.
            tool_context.actions.skip_summarization = True
            self.unanswered.add(tool_context.function_call_id)
            return {"result": "Waiting for the client."}
        return None

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, error: Exception
    ) -> Result:
        if not isinstance(error, Exception) or type(tool) is BaseTool:
            return None  # cancelled, or an unknown tool, which ADK explains to the model
        # ADK asks plugins first, but the agent's own handlers should have their say.
        agent = tool_context.get_invocation_context().agent
        for handle in getattr(agent, "canonical_on_tool_error_callbacks", ()):
            answer = handle(tool=tool, args=tool_args, tool_context=tool_context, error=error)
            result: Result = await answer if inspect.isawaitable(answer) else answer
            if result is not None:
                return result
        return {"error": tool_failure(error)}

    def _in_session(self, context: Context) -> bool:
        """False inside an AgentTool, which runs on a session of its own and cannot pause."""
        return context.session.id == self._session.id


class _ExternalTool(BaseTool):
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

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> str | None:
        return await self._tool.call(args) if self._tool.call else None
