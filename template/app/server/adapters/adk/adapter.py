"""Google ADK: agents hold no conversation, so one serves all, on a session made for each turn."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents._agent_router import find_agent_to_run
from google.adk.agents._streaming_mode import StreamingMode
from google.adk.agents.run_config import RunConfig
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.utils._sync_runner import use_executor_for_sync_callables
from google.adk.workflow import BaseNode
from google.genai.types import Content, FunctionResponse, Part

from app.server.adapters.adk.agents import cannot_resume, members, refuse_unsupported, tool_names
from app.server.adapters.adk.history import History
from app.server.adapters.adk.plugin import TurnPlugin
from app.server.adapters.adk.reply import CONFIRMATION, Reporter
from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.tool_calls import (
    TOOL_GONE,
)
from app.server.context import ToolThreads
from app.server.errors import ApiError, StartupError, UnreadableStateError
from app.server.events import Prompt


class AdkAdapter:
    framework = "adk"

    def __init__(self, build_agent: Callable[[], BaseNode | App], setup: Setup) -> None:
        built = build_agent()
        root = built.root_agent if isinstance(built, App) else built
        if not isinstance(root, BaseNode):
            raise StartupError("build_agent() must return an ADK Agent, Workflow or App.")
        refuse_unsupported(root)
        self._root = root
        self._app = built if isinstance(built, App) else App(name="app", root_agent=root)
        self._members = {node.name: node for node in members(root)}
        agents = [node for node in self._members.values() if isinstance(node, BaseAgent)]
        # These answer the agent that called them, as a tool does, and not the user.
        self._silent = {
            agent.name
            for agent in agents
            if agent.parent_agent and getattr(agent, "mode", None) == "single_turn"
        }
        if not all(isinstance(agent, LlmAgent) for agent in agents):
            # Without this, a sequence or loop would not go on after the step that paused.
            self._app.resumability_config = ResumabilityConfig(is_resumable=True)
        self._threads = ToolThreads()

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        own = {name for node in self._members.values() for name in tool_names(node) if name}
        refuse_name_clash(tools, own | {"transfer_to_agent", CONFIRMATION})
        if any(tool.call is None for tool in tools):
            for reason in filter(None, map(cannot_resume, self._members.values())):
                raise ApiError("invalid_request", f"Send the request without tools: {reason}.")

    def parameters(self, tool: str) -> dict[str, Any] | None:
        return None

    async def run(self, run: Run) -> Outcome:
        history = History(run, self._app.name, list(self._members))
        session = history.session
        plugin = TurnPlugin(run, session)
        app = self._app.model_copy(update={"plugins": [*self._app.plugins, plugin]})
        reply = Reporter(run, plugin.unanswered, self._silent, len(self._members) > 1)
        answers = self._answers(run, session.events)
        for event in answers:
            reply.add_results(event)
        # A message reaches only one of several parallel branches, so the others' go in first.
        session.events += answers[:-1]
        if isinstance(run.input, Prompt):
            message: Content | None = Content(role="user", parts=[Part(text=run.input.text)])
        else:
            message = answers[-1].content
        events = Runner(app=app, session_service=history).run_async(
            user_id=session.user_id,
            session_id=session.id,
            new_message=message,
            # The server has its own limit on model calls.
            run_config=RunConfig(streaming_mode=StreamingMode.SSE, max_llm_calls=2**31),
        )
        # ADK's own pool for blocking tools has a fixed size, and is off by default.
        with use_executor_for_sync_callables(self._threads):
            async with aclosing(events):
                async for event in events:
                    reply.add(event)
        approvals, client_calls = reply.finish()
        active = self._root
        if isinstance(active, BaseAgent) and active.sub_agents:
            active = find_agent_to_run(session, active)
        return Outcome(
            history.export(active.name),
            approvals + client_calls,
            in_client=[c.id for c in client_calls],
        )

    def _answers(self, run: Run, events: list[Event]) -> list[Event]:
        """An event for each branch that is waiting."""
        branches: dict[str | None, tuple[Event, list[Part]]] = {}
        given: dict[str, bool | str] = {
            c: said.approved for c, said in run.answers.decisions.items()
        }
        for call_id, answer in (given | dict(run.answers.results)).items():
            event, part = self._answer(events, call_id, answer)
            branches.setdefault(event.branch, (event, []))[1].append(part)
        return [
            Event(
                author="user",
                content=Content(role="user", parts=parts),
                **event.model_dump(include={"invocation_id", "branch", "isolation_scope"}),
            )
            for event, parts in branches.values()
        ]

    def _answer(self, events: list[Event], call_id: str, answer: bool | str) -> tuple[Event, Part]:
        """The event that is waiting, and the message part that resumes it."""
        for event in reversed(events):
            for call in event.get_function_calls():
                asked = (call.args or {}).get("originalFunctionCall", {})
                if call.name == CONFIRMATION and asked["id"] == call_id:
                    if tool_names(self._members.get(event.author)) & {asked["name"], None}:
                        return event, _response(call.id, call.name, confirmed=answer)
                    return event, _response(call_id, asked["name"], result=TOOL_GONE)
                if call.id == call_id:
                    return event, _response(call_id, call.name, result=answer)
        raise UnreadableStateError("its state lacks the call that it is waiting for")


def _response(call_id: str | None, name: str | None, **response: bool | str) -> Part:
    return Part(function_response=FunctionResponse(id=call_id, name=name, response=response))
