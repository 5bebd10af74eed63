"""The server's part in every model call and tool call, nested agents' included.

The first plugin to answer a callback ends it, so the owner's plugins sit between these two.
"""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from google.adk.agents import BaseAgent, Context, LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.genai.types import Content, Part

from ...core.events import Answers
from ..contract import RUN, Run
from ..tool_calls import as_call
from ..tool_errors import tool_failure
from . import groups, private, tools
from .helpers import Helpers
from .model_calls import CONVERSATION
from .settling import RECAP
from .stored import make_plain, plain, result_shown

Result = dict[str, Any] | None


class FirstPlugin(BasePlugin):
    """What no plugin of the owner's may keep from happening."""

    def __init__(self, run: Run, helpers: Helpers, is_filtered: bool) -> None:
        super().__init__("agent_server_first")
        self._run = run
        self._is_filtered = is_filtered
        self.helpers = helpers
        self.agents: dict[str, BaseAgent] = {}
        """Those that have run, some of which start-up cannot see."""
        self.on_piece: Callable[[Event], None] = lambda event: None

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if isinstance(self._run.input, Answers):
            groups.restore_progress(invocation_context)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        make_plain(event)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if tools.in_session(callback_context):
            self.agents[agent.name] = agent
            if isinstance(agent, LlmAgent):
                tools.register(agent, [tool for tool in self._run.tools if tool.call])

    async def after_model_callback(
        self, *, callback_context: Context, llm_response: LlmResponse
    ) -> LlmResponse | None:
        if llm_response.partial:
            # By default ADK does not stream, so the owner's code expects only whole replies.
            context = callback_context
            piece = Event(author=context.agent_name, partial=True, content=llm_response.content)
            piece.branch, piece.node_info.path = context.branch, context.node_path
            self.on_piece(piece)
            return LlmResponse()  # which makes no event
        return None

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> Result:
        call_id = tool_context.function_call_id
        if not _is_step(tool, tool_context):
            self.helpers.watch(tool_context)
            if (result := self.helpers.earlier_result(tool.name, tool_context)) is not None:
                return result
        elif tool_context.tool_confirmation:  # a step's call has a new id each time
            call_id = private.interrupts.confirmation_interrupt_id(tool_context.node_path)
        verdict = self._run.tool_calls.before(as_call(call_id, tool.name, tool_args))
        if isinstance(verdict, str):
            return {"error": verdict}
        if verdict.arguments is not tool_args:
            tool_args.clear()
            tool_args.update(copy.deepcopy(verdict.arguments))  # the tool may change them
        decision = self._run.answers.decisions.get(verdict.id)
        if decision and decision.arguments is not None and tool_context.tool_confirmation:
            tool_context.tool_confirmation.confirmed = True  # see Resumption, for a step
            return _bad_arguments(tool, tool_args)
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> Result:
        if (earlier := self.helpers.earlier_result(tool.name, tool_context)) is not None:
            del self.helpers.finished[tool_context.function_call_id or ""]  # ids may come again
            return earlier  # the owner's callbacks have had it
        if tool_context.actions.requested_tool_confirmations:
            tool_context.actions.skip_summarization = True  # or the model would go on meanwhile
        elif not (self._is_filtered or tool.is_long_running or result is None):
            # Its event waits for the other calls of the reply, and the turn may end before that.
            self._run.tool_calls.after(
                tool_context.function_call_id or "", result_shown(plain(result))
            )
        return None


class LastPlugin(BasePlugin):
    """What the server does once the owner's plugins have had their say."""

    def __init__(self, run: Run, helpers: Helpers) -> None:
        super().__init__("agent_server_last")
        self._helpers = helpers
        self._run = run
        self.unanswered: set[str | None] = set()
        """Calls whose result has to come from the client."""

    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> None:
        if tools.in_session(callback_context):
            if not self._helpers.runs(callback_context.node_path):
                CONVERSATION.set(llm_request)
            added = [tool for tool in self._run.tools if tool.name not in llm_request.tools_dict]
            llm_request.append_tools([tools.AddedTool(tool) for tool in added])
            if self._run.instructions:
                llm_request.append_instructions([self._run.instructions])
            notes = (event.custom_metadata for event in callback_context.session.events)
            if recaps := [Part(text=note[RECAP]) for note in notes if note and RECAP in note]:
                llm_request.contents.insert(0, Content(role="user", parts=recaps))

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> Result:
        waits = tool.is_long_running and not result and not _is_step(tool, tool_context)
        if not waits or not tools.in_session(tool_context):
            return None
        # Otherwise another call's result would go to the model without this one's.
        tool_context.actions.skip_summarization = True
        self.unanswered.add(tool_context.function_call_id)
        return {"result": "Waiting for the client."}

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, error: Exception
    ) -> Result:
        if not isinstance(error, Exception) or type(tool) is BaseTool:
            return None  # cancelled, or an unknown tool, which ADK explains to the model
        if _is_step(tool, tool_context):
            return None  # no model is there to be told, so the workflow retries or fails
        # ADK asks plugins first, but the agent's own handlers should have their say.
        agent = tool_context.get_invocation_context().agent
        for handle in getattr(agent, "canonical_on_tool_error_callbacks", ()):
            answer = handle(tool=tool, args=tool_args, tool_context=tool_context, error=error)
            result: Result = await answer if inspect.isawaitable(answer) else answer
            if result is not None:
                return result
        return {"error": tool_failure(error)}


def reach_into(tool: AgentTool) -> None:
    """Give the server's plugins, and only those, to an AgentTool that leaves plugins out."""
    own = tool.agent.canonical_before_agent_callbacks
    if not tool.include_plugins and add_plugins not in own:
        tool.agent.before_agent_callback = [add_plugins, *own]


def add_plugins(callback_context: Context) -> None:
    manager = callback_context.get_invocation_context().plugin_manager
    if run := RUN.get():
        for plugin in (
            FirstPlugin(run, Helpers({}), is_filtered=True),
            LastPlugin(run, Helpers({})),
        ):
            if not manager.get_plugin(plugin.name):
                manager.register_plugin(plugin)


def _is_step(tool: BaseTool, context: Context) -> bool:
    """Whether a workflow runs the tool as a node, with no model calling it."""
    return getattr(context.node, "tool", None) is tool


def _bad_arguments(tool: BaseTool, arguments: dict[str, Any]) -> Result:
    """An approver's arguments for a toolset's tool, whose schema was not known until now."""
    # Imported late, since it is slow to import and seldom needed.
    from jsonschema import Draft202012Validator
    from referencing import Registry

    validator = Draft202012Validator(tools.parameters(tool) or {}, registry=Registry())
    for error in validator.iter_errors(arguments):
        return {"error": f"Not run, as the approver's arguments do not fit: {error.message[:300]}"}
    return None
