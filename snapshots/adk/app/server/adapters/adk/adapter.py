"""Google ADK: agents hold no conversation, so one serves all, on a session made for each turn."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import aclosing, nullcontext
from functools import lru_cache, partial
from typing import Any

from google.adk.agents import BaseAgent, Context
from google.adk.agents._agent_router import find_agent_to_run
from google.adk.agents.run_config import RunConfig
from google.adk.apps import App
from google.adk.auth.credential_service.in_memory_credential_service import (
    InMemoryCredentialService,
)
from google.adk.models import BaseLlm
from google.adk.plugins import BasePlugin
from google.adk.utils._sync_runner import use_sync_callable_runner
from google.adk.workflow import BaseNode, FunctionNode
from google.genai.types import Content, Part

from ...core.context import ToolThreads
from ...core.errors import ApiError, StartupError
from ...core.events import Prompt
from ..attributes import MOST_USERS, own_attributes, person, separate
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_name_clash
from . import agents, checks, filters, groups, model_calls, sharing, tool_calls, tools
from .events import Events
from .helpers import Helpers
from .inputs import Entry
from .pauses import CONFIRMATION, Resumption
from .plugins import FirstPlugin, LastPlugin
from .scope import Scope
from .services import Artifacts, NoMemories, SessionFiles
from .state import History

RUN_CONFIG: dict[str, Any] = {"streaming_mode": "sse"}
if "ADK_MAX_LLM_CALLS" not in os.environ:  # the server has its own limit, which may be above ADK's
    RUN_CONFIG["max_llm_calls"] = 2**31
THREADS = ToolThreads()
NOT_EDITABLE = {"not": {"description": "a workflow's function takes no changed arguments"}}


class AdkAdapter:
    framework = "adk"

    def __init__(self, given: Any, setup: Setup) -> None:
        built = Builder(given, setup, BaseNode | App, "an ADK Agent, Workflow or App").once()
        root = built.root_agent if isinstance(built, App) else built
        if not isinstance(root, BaseNode):
            raise StartupError("The App's root_agent must be an ADK Agent or Workflow.")
        checks.refuse_unsupported(root, has_memory=setup.memory is not None)
        checks.refuse_ungated(root, setup.approvers)
        self._root = root
        self._bridge, self._context = setup.memory, setup.context
        self._credentials = lru_cache(MOST_USERS)(lambda *_: InMemoryCredentialService())
        """As on ADK's own server, they are kept in the process and never stored."""
        app = built if isinstance(built, App) else App(name="app", root_agent=root)
        self._app = app.model_copy()  # the owner's own runners keep its settings
        self._entry = entry = Entry(self._app, root)
        self.input_schema = entry.form.schema if entry.form and not entry.takes_any_text else None
        self._members = {node.name: node for node in agents.members(root)}
        self._tools = {name: tools.own_tools(node) for name, node in self._members.items()}
        groups.make_resumable(self._app, agents.participants(root))
        self.filters: Sequence[str] = filters.filters_in(self._app, root)
        self._filters_later = filters.filters_after_pause(self._app, root)
        tool_calls.reach_all_calls()
        model_calls.ticket_all_models()
        sharing.guard_services()
        separate((BasePlugin,))

    def check_input(self, prompt: Prompt) -> None:
        self._entry.text(prompt)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        own = {name for names in self._tools.values() for name in names if name}
        refuse_name_clash(tools, own | {"transfer_to_agent", CONFIRMATION})
        if pausing := [tool.name for tool in tools if tool.call is None or tool.needs_approval]:
            for reason in filter(None, map(checks.cannot_resume, self._members.values())):
                raise ApiError("invalid_request", f"Leave out the tool {pausing[0]}: {reason}.")

    def parameters(self, tool: str) -> dict[str, Any] | None:
        """None if agents have different tools of this name. Those are checked as they run."""
        nodes = list(agents.participants(self._root))
        found = (tools.own_tools(node).get(tool) for node in nodes)
        schemas = [tools.parameters(each) for each in found if each]
        schemas += [NOT_EDITABLE for n in nodes if isinstance(n, FunctionNode) and n.name == tool]
        return schemas[0] if schemas and schemas.count(schemas[0]) == len(schemas) else None

    async def run(self, run: Run) -> Outcome:
        user = self._bridge.of_user() if self._bridge else None
        history = History(run, self._app.name, self._root, list(self._members), user)
        await history.give(self._context)
        run.keep_state(history.with_data)
        run.expose(artifacts=history.artifacts)
        session = history.session
        helpers = Helpers({} if isinstance(run.input, Prompt) else run.state.get("finished", {}))
        scope = Scope(run, helpers, bool(self.filters))
        first, last = scope.plugins = [FirstPlugin(scope), LastPlugin(scope)]
        reply = Events(scope, agents.is_team(self._root))
        scope.on_piece = reply.add
        resumption = Resumption(run, session.events, partial(self._is_gone, run))
        for pause in resumption.asked_again:
            reply.wait_for(pause)
        if isinstance(run.input, Prompt):
            text = self._entry.text(run.input)
            message: Content | None = Content(role="user", parts=[Part(text=text)])
        elif answers := resumption.events():
            # A message reaches only one of several parallel branches, so the others' go in first.
            session.events += answers[:-1]
            message = answers[-1].content
        else:
            return reply.outcome(run.state, self._filters_later)
        runner = groups.GroupRunner(
            app=self._app.model_copy(update={"plugins": [first, *self._app.plugins, last]}),
            session_service=history,
            artifact_service=Artifacts(SessionFiles(history.artifacts), user and user.files),
            memory_service=self._bridge.Memories() if self._bridge else NoMemories(),
            credential_service=self._credentials(*person()),
        )
        events = runner.run_async(
            user_id=session.user_id,
            session_id=session.id,
            new_message=message,
            run_config=RunConfig.model_validate(RUN_CONFIG),
        )
        with (
            use_sync_callable_runner(partial(_on_thread, asyncio.Lock())),
            own_attributes(clients=(App, BaseLlm, BaseNode)),
        ):
            async with aclosing(events):
                async for event in events:
                    reply.add(event)
                    history.refuse_unshared()
        history.refuse_unshared()
        if run.model_calls.refusal:
            raise run.model_calls.refusal
        active = self._root
        if isinstance(active, BaseAgent) and active.sub_agents:
            active = find_agent_to_run(session, active)
        state = history.export(active.name)
        if reply.is_paused and (finished := helpers.forgotten(session.events)):
            state["finished"] = finished
        return reply.outcome(state, self._filters_later)

    def _is_gone(self, run: Run, agent: str, tool: str) -> bool:
        if agent not in self._tools or any(each.name == tool for each in run.tools):
            return False
        return self._tools[agent].keys().isdisjoint({tool, None})


async def _on_thread(
    state_lock: asyncio.Lock, function: Callable[..., Any], arguments: dict[str, Any]
) -> Any:
    """ADK's own pool for blocking tools has a fixed size, and is off by default."""

    def call() -> Any:
        with use_sync_callable_runner(None):
            return function(**arguments)

    # Those that can reach the state take turns, as on ADK's event loop, or a write could be lost.
    has_state = any(isinstance(value, Context) for value in arguments.values())
    async with state_lock if has_state else nullcontext():
        return await asyncio.wrap_future(THREADS.submit(call))
