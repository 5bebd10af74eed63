"""A graph that takes no messages. Its reply is its output, and whatever tools it called."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict, get_origin, get_type_hints

from langchain_core.messages import BaseMessage
from langgraph.channels import LastValue
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command
from pydantic import BaseModel

from ...core.errors import ApiError, StartupError
from ...core.events import Decision, Prompt
from ..inputs import Form, fields_of, is_checkable, is_typed_dict
from ..reply import Reply
from . import private
from .events import Events, Namespace
from .graphs import Graph

WRAP_IT = "Call it from a node of a StateGraph(MessagesState), and serve that graph."
NO_TEXT_ANSWER = (
    "The graph takes no messages. Approve with no answer, or with an object that has new values "
    "for fields of its input."
)
GIVEN, RETURNED = "entrypoint_input", "entrypoint_output"
WHOLE = "__root__"
"""The only key of a state that has no fields."""


def takes_messages(graph: Graph) -> bool:
    return "messages" in graph.builder.schemas[graph.builder.input_schema]


def is_entrypoint(graph: Any) -> bool:
    return type(graph) is Pregel and (graph.input_channels, graph.output_channels) == (START, END)


def around_entrypoint(entrypoint: Any) -> Graph:
    """A graph of one node, which calls it. Its `previous` lasts the session."""
    [(name, node)] = entrypoint.nodes.items()
    function = inspect.unwrap(next(filter(None, private.functions(node.bound))))
    hint = get_type_hints(function).get(next(iter(inspect.signature(function).parameters)), Any)
    remembering = entrypoint.copy({"checkpointer": True})

    async def call(state: Any) -> Any:
        return {RETURNED: await remembering.ainvoke(state[GIVEN])}

    fields: Any = TypedDict
    state = fields("Call", {GIVEN: hint, RETURNED: Any})
    builder: Any = StateGraph(state, entrypoint.context_schema)
    builder.add_node(name, call).add_edge(START, name)
    compiled: Graph = builder.compile(name=name, store=entrypoint.store)
    return compiled


class Entry:
    def __init__(self, graph: Graph) -> None:
        builder = graph.builder
        self._graph, self._kind = graph, builder.input_schema
        keys = builder.schemas[self._kind]
        self._is_model = isinstance(self._kind, type) and issubclass(self._kind, BaseModel)
        if GIVEN in keys or WHOLE in keys:
            kind = builder.channels[GIVEN if GIVEN in keys else WHOLE].UpdateType
            if list in (kind, get_origin(kind)) or not (is_typed_dict(kind) or is_checkable(kind)):
                raise StartupError(f"No request can make the input of {graph.name!r}. {WRAP_IT}")
            self.form = Form(kind)
            return
        # A TypedDict calls all its keys required, and a state's are mostly written by nodes.
        is_state = is_typed_dict(self._kind) and self._kind is builder.state_schema
        only = keys.keys() & builder.channels.keys()
        kind = self._kind if self._is_model else fields_of(self._kind, only, partial=is_state)
        self.form = Form(kind, _needed(graph))

    def start(self, prompt: Prompt) -> Any:
        value = self.form.value(prompt)
        if self._is_model:  # an instance would put its defaults over what the session has
            return self.form.data(prompt)
        return {GIVEN: value} if GIVEN in self._graph.channels else value

    def past_breakpoint(self, answer: Decision) -> Command[Any]:
        """An answer changes the state, as `update_state` would."""
        if not isinstance(answer.answer, dict) or WHOLE in self._graph.channels:
            raise ApiError("invalid_request", NO_TEXT_ANSWER)
        changes = fields_of(self._kind, self._graph.builder.channels, partial=True)
        return Command(update=Form(changes).value(Prompt.of(answer.answer)))

    def finish(self, values: Any, reply: Reply) -> Any:
        """The graph's output. If that has one key, with text, the text is the reply."""
        keys = self._graph.output_channels
        if isinstance(keys, str):
            return values
        if RETURNED in keys:
            return values.get(RETURNED)
        output = {key: values[key] for key in keys if key in (values or {})}
        if len(keys) == 1 and isinstance(text := output.get(keys[0]), str):
            reply.end(text)
        return output


class QuietEvents(Events):
    """No text is shown: only the graph's output says which of it is for the user."""

    values: Any = None

    def take(self, namespace: Namespace, mode: str, data: Any) -> None:
        if mode == "values" and not namespace:
            self.values = data
        super().take(namespace, mode, data)

    def _compare(self, namespace: Namespace, items: Any) -> None:
        if isinstance(items, list):  # here, a key of that name may hold anything
            super()._compare(namespace, [item for item in items if isinstance(item, BaseMessage)])

    def _stream(self, *_: Any) -> None:
        pass

    def _set(self, *_: Any) -> None:
        pass


def _needed(graph: Graph) -> set[str]:
    """The keys that the graph's code reads before any node can have written them.

    This only picks the field for a prompt. If it finds several or none, a prompt is refused.
    """
    builder = graph.builder
    first = [
        builder.nodes[end].runnable for start, end in builder.edges if start == START and end != END
    ]
    first += [branch.path for branch in builder.branches.get(START, {}).values()]
    every = [node.runnable for node in builder.nodes.values()]
    every += [branch.path for each in builder.branches.values() for branch in each.values()]
    code = "\n".join(source for _, source in _sources(every))
    found = _reads(first, "[.") - _reads(first, "(")
    for key in _reads(every, "[.("):
        if not re.search(rf"""["']{key}["'](:|\] = )|\b{key}=""", code):
            found.add(key)
    has_defaults = not is_typed_dict(builder.input_schema)
    return {
        key
        for key in found
        if isinstance(channel := graph.channels.get(key), LastValue)
        and (channel.typ in (str, str | None) or not has_defaults)
    }


def _reads(runnables: list[Any], ways: str) -> set[str]:
    """`ways` has `[` for `state["key"]`, `.` for `state.key` and `(` for `state.get("key")`."""
    return {
        key
        for state, source in _sources(runnables)
        for way, key in re.findall(rf"""\b{state}(?:\.get)?([\[(.])["']?(\w+)""", source)
        if way in ways
    }


def _sources(runnables: list[Any]) -> Iterator[tuple[str, str]]:
    """The name of each function's first parameter, and its text."""
    for runnable in runnables:
        function = next(filter(None, private.functions(runnable)), None)
        while isinstance(function, partial):
            function = next(filter(callable, function.args), function.func)
        with suppress(OSError, TypeError, ValueError):  # it has no source, or is no function
            if function and (names := [*inspect.signature(function).parameters]):
                yield names[0], inspect.getsource(function)
