"""Serves a function of the prompt as a Graph's only node. The agents that it runs are helpers."""

from collections.abc import Callable
from typing import Any

from pydantic import RootModel
from pydantic_core import to_jsonable_python
from strands.agent import AgentResult
from strands.multiagent import GraphBuilder, MultiAgentBase, MultiAgentResult, Status
from strands.multiagent.base import NodeResult
from strands.multiagent.graph import Graph
from strands.telemetry import EventLoopMetrics

from ...core.errors import ApiError
from ..functions import call
from ..tool_calls import result_text
from .members import Runner
from .messages import message, text_of


class _Node(MultiAgentBase):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    async def invoke_async(self, task: Any, *_: Any, **__: Any) -> MultiAgentResult:
        output = await call(self._function, text_of({"content": task}), Runner)
        if isinstance(output, MultiAgentResult):  # its nodes are in the order of their first runs
            raise ApiError("turn_failed", "Return the result of one node, and not the team's.")
        if isinstance(output, AgentResult):
            output = output.structured_output or text_of(output.message)
        output = "" if output is None else to_jsonable_python(output)
        said = message("assistant", result_text(output))
        result = AgentResult("end_turn", said, EventLoopMetrics(), {})
        result.structured_output = None if isinstance(output, str) else RootModel[Any](output)
        return MultiAgentResult(Status.COMPLETED, {"answer": NodeResult(result)})


def as_graph(function: Callable[..., Any]) -> Graph:
    builder = GraphBuilder()
    builder.add_node(_Node(function), function.__name__)
    return builder.set_max_node_executions(1).build()
