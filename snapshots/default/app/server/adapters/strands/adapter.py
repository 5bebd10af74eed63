"""Strands: an agent holds its conversation, so each turn builds one and loads a snapshot."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python
from strands import Agent
from strands.types.exceptions import MaxTokensReachedException, SessionException

from ...core.errors import ApiError, UnreadableStateError
from ...core.events import Prompt
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_input
from ..functions import takes_prompt
from . import additions, pauses, sharing, teams
from .checks import Sample
from .filters import filters_of, holding
from .functions import as_graph
from .members import Runner, members, memory_of, session_manager_of
from .messages import message
from .scope import SCOPE, Scope
from .state import State
from .wrapping import wrap_strands, wrap_stream

logger = logging.getLogger(__name__)
LOST_PAUSE = (
    "The turn was not saved: an agent paused for an approval that could not be passed on. Give "
    "such an agent to its parent with as_tool(), instead of calling it from a function."
)


class StrandsAdapter:
    framework = "strands"
    input_schema: dict[str, Any] | None = None

    def __init__(self, given: Any, setup: Setup) -> None:
        wrap_strands()
        self._setup = setup
        given = partial(as_graph, given) if takes_prompt(given) else given
        self._builder = Builder(given, setup, Runner, "an Agent, a Graph or a Swarm")
        self._module_level = sharing.share_existing()
        held: dict[str, Any] = {}
        trials = [copy_context().run(Sample, self._builder.trial, setup, held) for _ in range(2)]
        self._sample = trials[0]  # kept, because an MCPClient disconnects when its last agent goes
        self.filters: Sequence[str] = holding(filters_of(self._sample.members))
        self._saves_instead = any(session_manager_of(each.runner) for each in self._sample.members)
        if self._saves_instead:
            logger.info("turns neither read nor write the session_manager: the server saves them")

    def check_input(self, prompt: Prompt) -> None:
        refuse_input(prompt)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        additions.check(tools, self._sample.tool_names)

    def parameters(self, tool: str) -> dict[str, Any] | None:
        return self._sample.schemas.get(tool)

    async def run(self, run: Run) -> Outcome:
        SCOPE.set(scope := Scope(run, self._setup, self._saves_instead))
        made: Any = None

        def begin() -> Any:
            nonlocal made
            return (made := self._builder.begin())

        built = sharing.build(begin, has_user=True)  # what is built from here on is this turn's
        async with self._builder.finish(made) as root:
            scope.start(built or members(root))
            return await self._run(run, scope)

    async def _run(self, run: Run, scope: Scope) -> Outcome:
        for member in scope.built:
            wrap_stream(sharing.kind_of(member.runner))
        root, session = scope.built[0].runner, State(scope, self._module_level)
        try:
            await session.load()
            given = _input(root, scope)
        except (LookupError, TypeError, ValueError, AttributeError, SessionException) as error:
            raise UnreadableStateError("its state is not this agent's conversation") from error
        variables = copy_context()  # a module-level agent has this turn's state only in these
        run.keep_state(lambda saved: variables.copy().run(session.keep_state, saved))
        run.expose(session=session)
        additions.add(scope)
        try:
            interrupts, output = await self._stream(root, given, scope)
            for manager in filter(None, map(memory_of, scope.agents)):
                await manager.flush()  # its writes must be in before the commit
        finally:
            for agent in scope.agents:
                agent.cancel()  # after a failure, this stops a model client that reads in a thread
        if scope.error:
            raise scope.error
        if not interrupts and any(each._interrupt_state.activated for each in scope.members):
            raise ApiError("turn_failed", LOST_PAUSE)
        scope.events.close(scope.speakers - scope.unprompted)
        scope.calls.close()
        output = to_jsonable_python(output, fallback=str)
        state = await session.dump(bool(interrupts), output)
        outcome = pauses.outcome(state, interrupts, scope.calls)
        if unfiltered := bool(interrupts) and _is_unfiltered(scope):
            outcome.state["said"] = scope.events.keys
        return replace(outcome, output=output, unfiltered=unfiltered)

    async def _stream(self, root: Runner, given: Any, scope: Scope) -> tuple[Any, Any]:
        """Its interrupts and its output."""
        made = scope.run.owners_context(self._setup.context) if self._setup.context else {}
        state = dict(made) if isinstance(made, Mapping) else {"context": made}
        scope.run.expose(given=dict(state))
        stream: Any = root.stream_async(given, invocation_state=state)
        if not isinstance(root, Agent):
            return await teams.run(root, stream, scope.events)
        with suppress(MaxTokensReachedException):  # the reply ends there, as in the history
            async with aclosing(stream):
                async for event in stream:
                    result = event.get("result")
            return result.interrupts or (), scope.events.output_of(result)
        return (), None


def _is_unfiltered(scope: Scope) -> bool:
    """Whether filters have yet to see some of what came before this pause."""
    for agent in scope.speakers if scope.events.is_filtered else ():
        pending = agent._interrupt_state.pending_tool_execution
        if pending and pending.completed_tool_results:  # which are in no message yet
            return True
    return "late" in scope.filters.values()


def _input(root: Runner, scope: Scope) -> Any:
    if not isinstance(prompt := scope.run.input, Prompt):
        if "said" in scope.run.state:
            scope.events.resume(scope.run.state["said"], scope.speakers)
        return pauses.resume(scope.run, scope.calls)
    return [message("user", prompt.text)] if isinstance(root, Agent) else prompt.text
