"""LangGraph: one compiled graph serves everyone, with a checkpointer of its own for each turn."""

import logging
from collections.abc import Collection, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, PIIDetectionError
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.channels import LastValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import is_invalid_resume
from langgraph.graph import StateGraph

from ...core.context import current_turn
from ...core.errors import (
    ApiError,
    GuardrailError,
    NoInstructionsError,
    UnreadableStateError,
)
from ...core.events import Answers, Prompt
from ..attributes import own_attributes, separate
from ..builders import Builder
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_input, refuse_name_clash
from . import (
    checks,
    configurable,
    direct_calls,
    filters,
    graphs,
    history,
    model_calls,
    model_requests,
    pauses,
    private,
    questions,
    revisions,
    rewiring,
    settling,
    sharing,
    tool_calls,
)
from .events import MODES, Events
from .inputs import Entry, QuietEvents, takes_messages
from .packing import Packer, changed_classes
from .scope import SCOPE, Scope
from .state import TurnSaver
from .stores import Stores

logger = logging.getLogger(__name__)
CLASS_CHANGED = (
    "The agent no longer has the type of some values that this session stored, so it gets them as "
    "plain data."
)
STATE_UNUSED = "The agent has changed, and no longer reads part of what this session stored."
STRUCTURED = "structured_response"
NO_EDITS = {"not": {"description": "the agent allows no edit of this tool's calls"}}


class LangGraphAdapter:
    framework = "langgraph"

    def __init__(self, given: Any, setup: Setup) -> None:
        parts = checks.checked(Builder(given, setup, Runnable | StateGraph, "a graph").once())
        everything, self._reviews = graphs.reachable(parts[0])
        self._graph, self._team = parts[0], graphs.is_team(parts[0])
        self._entry = None if takes_messages(self._graph) else Entry(self._graph)
        self.input_schema = self._entry.form.schema if self._entry else None
        self._context = setup.context
        self._stores = Stores(parts, everything, setup)
        self._tools, self._all_tools = graphs.tools_of(parts), graphs.tools_of(everything)
        # A helper's filters never see this graph's text, and a node that calls one counts itself.
        speaking = graphs.as_nodes(self._graph)
        found = [f for g in speaking for f in filters.of(g, is_outermost=g is self._graph)]
        self.filters: Sequence[str] = list(dict.fromkeys(each.name for each in found))
        self._filters_late = any(each.is_late for each in found)
        self._judged = {graph.builder for graph in speaking}
        self._agents = {graph.builder for graph in parts if private.model_step(graph)}
        model_requests.install()
        model_calls.install()
        tool_calls.install()
        direct_calls.install(graph for graph in parts if graph.builder not in self._agents)
        rewiring.install()
        separate((AgentMiddleware,))
        # Stored data may name only classes that the state's schema does: loading calls them.
        classes = private.classes_in([s for g in parts + everything for s in g.builder.schemas])
        self._packer = Packer(JsonPlusSerializer(allowed_msgpack_modules=classes))
        # Turns replace some channels, which say how the owner's own threads are stored.
        self._graph = self._graph.copy({"channels": dict(self._graph.channels)})

    def check_input(self, prompt: Prompt) -> None:
        if self._entry:
            self._entry.start(prompt)
        else:
            refuse_input(prompt)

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
        scope = self._scope(run)
        SCOPE.set(scope)
        sharing.UNSTORED.set(scope.configurable)
        model_requests.WATCHER.set(model_requests.ModelWatcher())
        saver, start = self._load(scope)
        run.keep_state(partial(settling.with_stored, scope, saver))
        run.expose(saver=saver, packer=self._packer)
        # The last exchange's object is still in the state, unless this one has paused since.
        going_on = isinstance(run.input, Answers) and run.state.get("structured")
        stale = None if going_on else saver.values.get(STRUCTURED)
        events = (QuietEvents if self._entry else Events)(scope, saver, self._team)
        try:
            with own_attributes(clients=(Runnable,)):
                paused = await self._stream(scope, saver, start, events)
        except PIIDetectionError as error:
            raise GuardrailError from error
        except Exception as error:
            if is_invalid_resume(error):
                message = "The answer does not fit the question's schema. Send another."
                raise ApiError("invalid_request", message) from error
            self._stores.refuse_if_missed(error, in_tool=False)
            raise
        structured = saver.values.get(STRUCTURED)
        fresh = structured is not None and structured is not stale and not self._entry
        output = events.finish(needs_answer=not (fresh or paused.saved))
        if fresh:
            output = self._output(scope, saver)
        elif self._entry and isinstance(events, QuietEvents) and not paused.saved:
            output = self._entry.finish(events.values, run.reply)
        # Edges do not say which filters are behind it: a node or a tool may go to any node.
        unfiltered = self._filters_late or bool(scope.unforeseen)
        if run.reply.unjudged and self._filters_late:
            unfiltered = not questions.is_reply_whole(scope, saver, paused.questions.values())
        state: dict[str, Any] = {"graphs": saver.dump(bool(paused.saved)), "pauses": paused.saved}
        if unused := saver.unused(self._graph):  # so that the client is told once
            state["unused"] = sorted(unused)
        if paused.saved:
            state |= self._for_resume(scope, saver)
        return Outcome(
            state | {"structured": fresh},
            paused.waiting,
            paused.questions,
            output=output,
            unfiltered=unfiltered,
        )

    def _scope(self, run: Run) -> Scope:
        turn = current_turn()
        context = run.owners_context(self._context) if self._context else None
        given = configurable.values(turn, context, self._graph)
        return Scope(run, self._stores, context, given, self._judged, self._agents)

    def _output(self, scope: Scope, saver: TurnSaver) -> Any:
        structured, messages = saver.values[STRUCTURED], saver.values["messages"]
        source = scope.parsed_from if scope.run.reply.held else None
        # A node may keep an agent's answer out of the messages, and pass on only its object.
        ids = [getattr(message, "id", None) for message in messages]
        if source and (self._graph.builder in self._agents or source.id in ids):
            return revisions.filtered_output(structured, source, messages)
        return structured

    def _for_resume(self, scope: Scope, saver: TurnSaver) -> dict[str, Any]:
        waiting = {f"{call.tool} {call.id}" for call in pauses.proposed_calls(saver)}
        results = scope.earlier_results | scope.direct_results
        return {
            "filters": sorted(scope.unforeseen),
            "results": saver.pack({name: results[name] for name in waiting & results.keys()}),
        }

    def _load(self, scope: Scope) -> tuple[TurnSaver, Any]:
        """The session's checkpoints, and the graph's input."""
        run = scope.run
        if run.state is None:
            return (saver := TurnSaver({}, self._packer)), self._start(run, saver)
        try:
            with changed_classes() as changed:
                saver = TurnSaver(run.state["graphs"], self._packer)
            _warn(run, CLASS_CHANGED, changed)
            _warn(run, STATE_UNUSED, saver.unused(self._graph) - {*run.state.get("unused", ())})
            if run.settled:
                settling.settle(run, saver, self._graph)
            history.apply_window(run, saver, is_chat=not self._entry)
            if isinstance(run.input, Answers):
                run.hold(run.state.get("filters", ()))
                scope.earlier_results = self._packer.unpack(run.state.get("results", {}))
                start = pauses.resume(scope, run.state["pauses"], saver)
                if self._entry and start and start.update:  # an answer at a breakpoint
                    start = self._entry.past_breakpoint(*run.input.decisions.values())
                return saver, start
        except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise UnreadableStateError("its state is not a checkpoint with messages") from error
        return saver, self._start(run, saver)

    def _start(self, run: Run, saver: TurnSaver) -> Any:
        if self._entry and isinstance(run.input, Prompt):
            return self._entry.start(run.input)
        no_reducer = isinstance(self._graph.channels["messages"], LastValue)
        earlier = saver.values.get("messages", []) if no_reducer else []
        return {"messages": [*earlier, *history.new_messages(run)]}

    async def _stream(
        self, scope: Scope, saver: TurnSaver, start: Any, events: Events
    ) -> pauses.Pauses:
        run, store = scope.run, self._stores.for_turn(scope.context)
        given = scope.configurable | configurable.thread(current_turn())
        config: RunnableConfig = {"configurable": given}
        graph = self._graph.copy({"checkpointer": saver, "store": store})
        defaults: Any = {} if graph.context_schema else None
        stream: Any = graph.astream(
            start,
            config,
            context=scope.context if self._context else defaults,
            stream_mode=MODES,
            subgraphs=True,
            durability="exit",
        )
        answered = run.state["pauses"] if isinstance(run.input, Answers) else {}
        async with aclosing(stream):
            async for namespace, mode, data in stream:
                if answered and mode != "values":
                    pauses.acknowledge(run, answered)
                    answered = {}
                events.take(namespace, mode, data)
        if answered:
            raise UnreadableStateError("it is paused in a node that the graph no longer has")
        if events.at_breakpoint:
            upcoming = (await graph.aget_state(config)).next
            tools = {*self._tools, *(tool.name for tool in run.tools)}
            return pauses.at_breakpoint(upcoming, tools, saver)
        saver.drop_ended()
        return pauses.describe(events.interrupts.values(), scope, saver)


def _warn(run: Run, warning: str, names: Collection[str]) -> None:
    """Only the log gets the names, which are the owner's."""
    if names:
        logger.warning("%s (%s)", warning, ", ".join(sorted(names)))
        run.model_calls.warnings.add(warning)


def _out_of_reach(what: str, kind: type[ApiError] = ApiError) -> ApiError:
    return kind(
        "invalid_request",
        f"The server cannot add {what} to this graph, whose nodes call the model themselves. "
        "Leave them out, or build the graph, or one of its nodes, with create_agent and a tool.",
    )
