"""LangGraph: one compiled graph serves everyone, with a checkpointer of its own for each turn."""

import json
from collections.abc import Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from langchain.agents.middleware import PIIDetectionError
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.channels import LastValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import is_invalid_resume
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from app.server.adapters.contract import ExternalTool, Outcome, Run, Setup, refuse_name_clash
from app.server.adapters.langgraph import (
    events,
    graphs,
    history,
    model_hooks,
    pauses,
    private,
    rewiring,
    settling,
    sharing,
    tool_hooks,
)
from app.server.adapters.langgraph.checkpoints import TurnSaver
from app.server.adapters.langgraph.scope import SCOPE, Scope
from app.server.context import current_turn
from app.server.errors import (
    ApiError,
    GuardrailError,
    NoInstructionsError,
    StartupError,
    UnreadableStateError,
)
from app.server.events import Answers
from app.server.memory import NO_MEMORY

STRUCTURED = "structured_response"
NO_EDITS = {"not": {"description": "the agent allows no edit of this tool's calls"}}


class LangGraphAdapter:
    framework = "langgraph"
    filters: Sequence[str] = ()

    def __init__(self, build_agent: Callable[[], Any], setup: Setup) -> None:
        private.check()
        parts = graphs.checked(build_agent())
        everything, self._reviews = graphs.reachable(parts[0])
        self._graph, self._team = parts[0], graphs.is_team(parts[0])
        self._context = setup.context
        self._store = _store(parts, everything, setup)
        self._tools, self._all_tools = graphs.tools_of(parts), graphs.tools_of(everything)
        self._agents = [graph for graph in parts if private.model_step(graph)]
        for agent in self._agents:
            model_hooks.install(agent)
        tool_hooks.install(graph for graph in parts if graph not in self._agents)
        rewiring.install()
        # Stored data may name only classes that the state's schema does: loading calls them.
        classes = private.classes_in([s for g in parts + everything for s in g.builder.schemas])
        self._serde = JsonPlusSerializer(allowed_msgpack_modules=classes)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        if not any("tools" in agent.nodes for agent in self._agents):
            raise _out_of_reach("tools")
        refuse_name_clash(tools, set(self._tools))

    def parameters(self, tool: str) -> dict[str, Any] | None:
        gates = [each.interrupt_on[tool] for each in self._reviews if tool in each.interrupt_on]
        if gates and not any("edit" in gate["allowed_decisions"] for gate in gates):
            return NO_EDITS
        if found := self._tools.get(tool) or self._all_tools.get(tool):
            return dict(convert_to_openai_tool(found)["function"]["parameters"])
        return None

    async def run(self, run: Run) -> Outcome:
        if run.instructions and not self._agents:
            raise _out_of_reach("instructions", NoInstructionsError)
        SCOPE.set(scope := Scope(run))
        model_hooks.WATCHER.set(model_hooks.ModelWatcher(run))
        saver, start = self._load(scope)
        run.keep_state(partial(settling.with_stored, scope, saver))
        # The last exchange's object is still in the state, unless this one has paused since.
        going_on = isinstance(run.input, Answers) and run.state.get("structured")
        stale = None if going_on else saver.values.get(STRUCTURED)
        reporter = events.Reporter(scope, saver, self._team)
        try:
            paused = await self._stream(scope, saver, start, reporter)
        except PIIDetectionError as error:
            raise GuardrailError from error
        except ValueError as error:
            if is_invalid_resume(error):
                message = "The answer does not fit the question's schema. Send another."
                raise ApiError("invalid_request", message) from error
            raise
        text, structured = reporter.finish(), saver.values.get(STRUCTURED)
        fresh = structured is not None and structured is not stale
        state = {"graphs": saver.dump(bool(paused.saved)), "pauses": paused.saved}
        return Outcome(
            state | {"structured": fresh},
            paused.waiting,
            paused.questions,
            output=structured if fresh else text,
        )

    def _load(self, scope: Scope) -> tuple[TurnSaver, Any]:
        """The session's checkpoints, and the graph's input."""
        run = scope.run
        if run.state is None:
            return TurnSaver({}, self._serde), {"messages": history.new_messages(run)}
        try:
            saver = TurnSaver(run.state["graphs"], self._serde)
            if run.settled:
                settling.settle(run, saver, self._graph)
            history.apply_window(run, saver)
            if isinstance(run.input, Answers):
                return saver, pauses.resume(scope, run.state["pauses"], saver)
        except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise UnreadableStateError("its state is not a checkpoint with messages") from error
        no_reducer = isinstance(self._graph.channels["messages"], LastValue)
        earlier = saver.values["messages"] if no_reducer else []
        return saver, {"messages": [*earlier, *history.new_messages(run)]}

    async def _stream(
        self, scope: Scope, saver: TurnSaver, start: Any, reporter: events.Reporter
    ) -> pauses.Pauses:
        run, turn = scope.run, current_turn()
        config: RunnableConfig = {
            "configurable": {"thread_id": json.dumps([turn.user, turn.session_id])},
            "callbacks": [tool_hooks.ToolWatcher(scope)],
        }
        graph = self._graph.copy({"checkpointer": saver, "store": self._store})
        defaults: Any = {} if graph.context_schema else None
        stream: Any = graph.astream(
            start,
            config,
            context=self._context(turn) if self._context else defaults,
            stream_mode=events.MODES,
            subgraphs=True,
            durability="exit",
        )
        answered = run.state["pauses"] if isinstance(run.input, Answers) else {}
        async with aclosing(stream):
            async for namespace, mode, data in stream:
                if answered and mode != "values":
                    pauses.acknowledge(run, answered)
                    answered = {}
                reporter.take(namespace, mode, data)
        if answered:
            raise UnreadableStateError("it is paused in a node that the graph no longer has")
        if reporter.at_breakpoint:
            upcoming = (await graph.aget_state(config)).next
            tools = {*self._tools, *(tool.name for tool in run.tools)}
            return pauses.at_breakpoint(upcoming, tools, saver)
        saver.drop_ended()
        return pauses.describe(reporter.interrupts.values(), scope, saver)


def _store(parts: list[graphs.Graph], everything: list[graphs.Graph], setup: Setup) -> Any:
    """The store that the graph's nodes and tools get."""
    root, schema = parts[0], parts[0].context_schema
    try:
        defaults = (
            to_jsonable_python(schema(), fallback=str) if schema and not setup.context else {}
        )
    except (TypeError, ValueError):
        raise StartupError(
            "The graph's context_schema has required fields. Fill them in app/main.py, as in "
            "create_app(build_agent, context=lambda turn: Context(user_id=turn.user))."
        ) from None
    if setup.memory:
        for graph in parts + everything:
            if isinstance(graph.store, InMemoryStore):
                setup.memory.bind(graph.store)
    elif any(isinstance(graph.store, InMemoryStore) for graph in parts):
        raise StartupError(f"All users would share an InMemoryStore, never saved. {NO_MEMORY}")
    if root.store is None:
        return setup.memory and setup.memory.UserStore()
    if defaults and isinstance(defaults, dict) and not isinstance(root.store, InMemoryStore):
        return sharing.DefaultsApart(root.store, defaults)
    return root.store


def _out_of_reach(what: str, kind: type[ApiError] = ApiError) -> ApiError:
    return kind(
        "invalid_request",
        f"The server cannot add {what} to this graph, whose nodes call the model themselves. "
        "Leave them out, or build the graph, or one of its nodes, with create_agent and a tool.",
    )
