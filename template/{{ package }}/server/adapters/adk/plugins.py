"""The server's part in a run, an AgentTool's included.

The first plugin to answer a callback ends it, so the owner's plugins sit between these two.
"""

from google.adk.agents import BaseAgent, Context, LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai.types import Content, Part

from ...core.events import Answers
from . import groups, tools
from .model_calls import CONVERSATION
from .settling import RECAP
from .stored import make_plain
from .tool_calls import FirstToolHooks, LastToolHooks


class FirstPlugin(FirstToolHooks):
    """What no plugin of the owner's may keep from happening."""

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if isinstance(self._run.input, Answers):
            groups.restore_progress(invocation_context)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        make_plain(event)
        self._scope.closings.note(event)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if tools.in_session(callback_context):
            self._scope.agents[agent.name] = agent
            self._scope.closings.begin(agent, callback_context)
            if isinstance(agent, LlmAgent):
                tools.register(agent, [tool for tool in self._run.tools if tool.call])

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if self._scope.is_filtered and tools.in_session(callback_context):
            self._scope.closings.end(agent, callback_context)

    async def after_model_callback(
        self, *, callback_context: Context, llm_response: LlmResponse
    ) -> LlmResponse | None:
        if llm_response.partial:
            # By default ADK does not stream, so the owner's code expects only whole replies.
            context = callback_context
            piece = Event(author=context.agent_name, partial=True, content=llm_response.content)
            piece.branch, piece.node_info.path = context.branch, context.node_path
            self._scope.on_piece(piece)
            return LlmResponse()  # which makes no event
        return None


class LastPlugin(LastToolHooks):
    """What the server does once the owner's plugins have had their say."""

    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> None:
        if tools.in_session(callback_context):
            if not self._scope.helpers.runs(callback_context.node_path):
                CONVERSATION.set(llm_request)
            added = [tool for tool in self._run.tools if tool.name not in llm_request.tools_dict]
            llm_request.append_tools([tools.AddedTool(tool) for tool in added])
            if self._run.instructions:
                llm_request.append_instructions([self._run.instructions])
            notes = (event.custom_metadata for event in callback_context.session.events)
            if recaps := [Part(text=note[RECAP]) for note in notes if note and RECAP in note]:
                llm_request.contents.insert(0, Content(role="user", parts=recaps))
