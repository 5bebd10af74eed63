"""AutoGen: an agent holds its conversation, so each turn builds one and loads the session."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from functools import partial, reduce
from operator import getitem
from typing import Any

from autogen_agentchat.agents import AssistantAgent

from ...core.errors import ApiError
from ...core.events import Answers, Prompt
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_input, refuse_name_clash
from . import hooks
from .agents import Node, own_tools, speakers, walk
from .checks import examine
from .events import Events
from .filters import (
    immediate_filters,
    later_filters,
    needs_whole_run,
    screened,
    waits_in_owners_code,
)
from .rewinding import attempt
from .scope import APPROVED, IN_FUNCTION, Json, Paused, Scope, dump
from .sharing import note_lasting
from .state import State
from .turn_agents import AGENTS, TurnAgents


class AutoGenAdapter:
    framework = "autogen"
    input_schema: dict[str, Any] | None = None

    def __init__(self, given: Any, setup: Setup) -> None:
        hooks.install()
        self._bridge = setup.memory
        self._builder = Builder(given, setup, Node, "an AutoGen AgentChat agent or team")
        sample, self._shared = examine(self._builder.trial, setup)
        note_lasting()
        hooks.install_optional()
        self.filters: Sequence[str] = immediate_filters(sample) + later_filters(sample)
        self._tools: dict[str, list[Any]] = {}
        for node in walk(sample):
            for name, tool in own_tools(node).items():
                self._tools.setdefault(name, []).append(tool)
        agents = [node for node in speakers(sample) if isinstance(node, AssistantAgent)]
        self._takes_tools = any(a._model_client.model_info["function_calling"] for a in agents)
        self._taken = {name for agent in agents for name in own_tools(agent)}
        self._taken |= {tool.name for agent in agents for tool in agent._handoff_tools}

    def check_input(self, prompt: Prompt) -> None:
        refuse_input(prompt)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._taken)
        if not self._takes_tools and any(tool.call is None for tool in tools):
            raise ApiError(
                "invalid_request",
                "This agent cannot call the client's tools: in AutoGen that takes an "
                "AssistantAgent whose model has function calling. Send the request without tools.",
            )

    def parameters(self, tool: str) -> dict[str, Any] | None:
        schemas = [dict(each.schema["parameters"]) for each in self._tools.get(tool, ())]
        if all(schema == schemas[0] for schema in schemas):
            return schemas[0] if schemas else None
        return {"anyOf": schemas}  # members' tools of one name

    async def run(self, run: Run) -> Outcome:
        AGENTS.set(agents := TurnAgents(Scope(run), self._shared, self._bridge))
        for inside in IN_FUNCTION, APPROVED:
            inside.set(False)  # a tool of another turn may have started this one
        async with self._builder.finish(self._builder.begin()) as built:
            return await self._run_in_task(agents, built)

    async def _run_in_task(self, agents: TurnAgents, built: Node) -> Outcome:
        scope = agents.scope
        # A team does not let a cancellation through until its work is done. So it runs in a task
        # of its own, and the token stops that work.
        task = asyncio.create_task(self._run(agents, built))
        try:
            return await asyncio.shield(task)
        except RuntimeError as error:
            raise error from scope.error or scope.cause or error.__cause__
        finally:
            scope.token.cancel()
            task.cancel()

    async def _run(self, agents: TurnAgents, built: Node) -> Outcome:
        scope, run, root = agents.scope, agents.scope.run, agents.copies.own(built)
        hooks.install_optional()
        later = later_filters(root)
        run.hold(filters := immediate_filters(root) + later)  # it may differ from the sample
        scope.is_filtered = bool(filters) and run.reply.held
        agents.take_on(root, set(screened(root)) if scope.is_filtered else ())
        state = State(scope, root)
        task = await state.start()
        scope.seen.update(message.id for message in task or ())
        earlier = {}
        if isinstance(run.input, Answers):
            earlier, scope.keep = run.state.get("reply", {}), partial(_keep, agents, state)
        events = Events(scope, root, earlier)
        stream = _messages(
            root, task=task, cancellation_token=scope.token, output_task_messages=False
        )
        with suppress(Paused):
            async with attempt(scope, root), aclosing(stream):
                async for message in stream:
                    events.add(message)
        if scope.error:
            raise scope.error
        events.close(paused=bool(scope.waiting))
        # A question follows the text that it is about, unless code around it has yet to end.
        has_calls = len(scope.waiting) > len(scope.questions)
        unfiltered = bool(later) and (has_calls or waits_in_owners_code(root, scope))
        if not (unfiltered and scope.is_filtered):
            scope.word_questions(events.last_words)
        saved = await state.export()
        if called := await agents.export():
            saved["called"] = called
        if scope.waiting:
            saved |= {"task": dump(task or ()), "reply": events.export()}
        in_client = [call.id for call in scope.waiting if call.tool in run.client_tools]
        return Outcome(saved, scope.waiting, scope.questions, in_client, events.output, unfiltered)


async def _messages(root: Node, **options: Any) -> AsyncGenerator[Any, None]:
    if needs_whole_run(root):
        result = await root.run(**options)
        for whole in (*result.messages, result):
            yield whole
        return
    async with aclosing(root.run_stream(**options)) as stream:
        async for message in stream:
            yield message


async def _keep(agents: TurnAgents, state: State) -> None:
    """Should the turn fail, what the answered calls stored stays with their results."""

    def update(saved: Any) -> Any:
        for path, fields in written:
            entry: Json = reduce(getitem, path, saved)
            entry.update(fields)
        return saved | {"called": called}

    with suppress(Exception):  # of an owner's `save_state`, which the turn's end will report
        written, called = [each async for each in state.written()], await agents.export()
        agents.scope.run.keep_state(update)
