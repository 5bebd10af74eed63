"""LangGraph: one compiled graph serves everyone, with a checkpointer of its own for each turn."""

import json
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph._internal._serde import build_serde_allowlist
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.prebuilt import ToolNode

from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.langgraph import events, graphs, history, hooks, pauses
from app.server.adapters.langgraph.checkpoints import TurnSaver
from app.server.context import current_turn
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import Answers, Prompt


class LangGraphAdapter:
    framework = "langgraph"

    def __init__(self, build_agent: Callable[[], Any], setup: Setup) -> None:
        parts = graphs.checked(build_agent())
        self._graph = parts[0]
        self._agents = [graph for graph in parts if hooks.model_step(graph)]
        for agent in self._agents:
            hooks.hook_model(agent)
        hooks.hook_tools(graph for graph in parts if graph not in self._agents)
        nodes = [node.bound for graph in parts for node in graph.nodes.values()]
        self._tools = {
            name: tool
            for node in nodes
            if isinstance(node, ToolNode)
            for name, tool in node.tools_by_name.items()
        }
        # Stored data may name only classes that the state's schema does: loading calls them.
        classes = build_serde_allowlist(schemas=[s for g in parts for s in g.builder.schemas])
        self._serde = JsonPlusSerializer(allowed_msgpack_modules=classes)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        if not any("tools" in agent.nodes for agent in self._agents):
            raise _out_of_reach("tools")
        refuse_name_clash(tools, set(self._tools))

    def parameters(self, tool: str) -> dict[str, Any] | None:
        if tool not in self._tools:
            return None
        return dict(convert_to_openai_tool(self._tools[tool])["function"]["parameters"])

    async def run(self, run: Run) -> Outcome:
        if run.instructions and not self._agents:
            raise _out_of_reach("instructions")
        saver, start = self._load(run)
        scope = hooks.Scope(run)
        hooks.SCOPE.set(scope)
        known = [message for values, key in history.histories(saver) for message in values[key]]
        reporter = events.Reporter(
            scope, known + (start["messages"] if isinstance(run.input, Prompt) else [])
        )
        turn = current_turn()
        config: RunnableConfig = {
            "configurable": {"thread_id": json.dumps([turn.user, turn.session_id])},
            "callbacks": [hooks.ModelWatcher(run)],
        }
        graph = self._graph.copy({"checkpointer": saver})
        stream: Any = graph.astream(
            start,
            config,
            context={} if graph.context_schema else None,
            stream_mode=events.MODES,
            subgraphs=True,
            durability="exit",
        )
        async with aclosing(stream):
            async for namespace, mode, data in stream:
                reporter.take(namespace, mode, data)
        if isinstance(run.input, Answers):
            if not reporter.progressed:
                raise UnreadableStateError("it is paused in a node that the graph no longer has")
            pauses.acknowledge(run, run.state["pauses"])
        paused, waiting = pauses.describe(reporter.interrupts.values(), scope, saver)
        return Outcome({"graphs": saver.dump(bool(paused)), "pauses": paused}, waiting)

    def _load(self, run: Run) -> tuple[TurnSaver, Any]:
        """The session's checkpoints, and the graph's input."""
        if run.state is None:
            return TurnSaver({}, self._serde), {"messages": history.new_messages(run)}
        try:
            saver = TurnSaver(run.state["graphs"], self._serde)
            history.apply_window(run, saver)
            if isinstance(run.input, Answers):
                return saver, pauses.resume(run, run.state["pauses"])
        except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise UnreadableStateError("its state is not a checkpoint with messages") from error
        return saver, {"messages": history.new_messages(run)}


def _out_of_reach(what: str) -> ApiError:
    return ApiError(
        "invalid_request",
        f"The server cannot add {what} to this graph, whose nodes call the model themselves. "
        "Leave them out, or build the graph, or one of its nodes, with create_agent and a tool.",
    )
