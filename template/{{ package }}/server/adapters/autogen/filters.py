"""What in an agent or team may change or refuse its reply. Only what is known not to is left out."""

from collections.abc import Iterator
from typing import Any

from autogen_agentchat.agents import AssistantAgent, UserProxyAgent
from autogen_agentchat.conditions import FunctionalTermination
from autogen_agentchat.teams import GraphFlow, SelectorGroupChat
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient

from .. import inspection
from .agents import (
    Node,
    conditions,
    held,
    is_a,
    is_custom,
    is_stock,
    memories,
    walk,
    wrapped,
)
from .scope import Scope

REQUEST_OPTIONS = ("default_headers", "extra_headers", "extra_body")
STREAMING, WHOLE = ("run_stream", "on_messages_stream"), ("run", "on_messages")
NEVER = 1000


def immediate_filters(root: Node) -> list[str]:
    """These are done with a model's reply or a tool's result by the time it is passed on."""
    return [f"{what} of {node.name}" for node in walk(root) for what in _on_calls(node)]


def later_filters(root: Node) -> list[str]:
    """These may yet object to what was said before a pause."""
    found = []
    for node in walk(root):
        if is_custom(node):
            found.append(f"the code of {node.name}, a {type(node).__name__}")
        # A memory is read before its agent speaks, which may be after another has.
        parts = [*conditions(node), *held(node, ChatCompletionContext).values()]
        for part in parts + (memories(node) if node is not root else []):
            if not is_stock(part) or is_a(part, FunctionalTermination):
                found.append(f"the {type(part).__name__} of {node.name}")
        if any(map(callable, _choosers(node))):
            found.append(f"a function that chooses the speakers of {node.name}")
    return found


def screened(root: Node) -> Iterator[Node]:
    """Those whose words and results must pass through the owner's code before a client has them."""
    for node in walk(root):
        if _distance(node, *STREAMING, *WHOLE) == NEVER:
            continue
        near = (node, *wrapped(node).values())  # that code gives these their question itself
        yield from (n for n in walk(node) if not (is_a(n, UserProxyAgent) and n in near))


def waits_in_owners_code(root: Node, scope: Scope) -> bool:
    inner = (n for node in walk(root) if is_custom(node) for n in walk(node) if n is not node)
    return any(scope.places[node].pause for node in inner if node in scope.places)


def needs_whole_run(root: Node) -> bool:
    """Whether streaming it would go round the owner's code."""
    return _distance(root, *WHOLE) < _distance(root, *STREAMING)


def _distance(node: Any, *methods: str) -> int:
    """How far up from the object the owner has written one of these."""
    for steps, holder in enumerate((node, *type(node).__mro__)):
        is_autogens = steps and holder.__module__.startswith("autogen_agentchat.")
        if not is_autogens and vars(holder).keys() & methods:
            return steps
    return NEVER


def _on_calls(node: Any) -> Iterator[str]:
    for client in filter(None, [vars(node).get("_model_client")]):
        for each in inspection.walk(client, lambda c: held(c, ChatCompletionClient).values()):
            given = vars(each).get("_raw_config", {})
            if not is_stock(each):
                yield f"the model client {type(each).__name__}"
            elif "guardrail" in str([given.get(name) for name in REQUEST_OPTIONS]).lower():
                yield "the provider's guardrail"
    if is_a(node, AssistantAgent):
        yield from (f"the {type(b).__name__}" for b in node._workbench if not is_stock(b))
        if node._output_content_type:  # its validators come after the text
            yield "the output_content_type"


def _choosers(team: Any) -> list[object]:
    if is_a(team, SelectorGroupChat):
        return [team._selector_func, team._candidate_func]
    nodes = team._graph.nodes.values() if is_a(team, GraphFlow) else ()
    return [edge.condition_function for node in nodes for edge in node.edges]
