"""What the owner's agent or team is made of, and which parts of it cannot be served.

AutoGen has no public way to look inside either, so this package reads private attributes.
"""

from collections.abc import Callable, Iterator
from typing import Any

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.teams import BaseGroupChat, MagenticOneGroupChat
from autogen_core.memory import ListMemory

from app.server.errors import StartupError

Node = BaseChatAgent | BaseGroupChat


def own_tools(node: Node) -> list[Any]:
    """Its tool objects. Those of other workbenches, such as MCP's, are known only in a turn."""
    benches = getattr(node, "_workbench", ())
    return [tool for bench in benches for tool in getattr(bench, "_tools", ())]


def gated_tools(node: Node) -> set[str]:
    """The names that the model knows the tools marked with `needs_approval` by."""
    names = set()
    for bench in getattr(node, "_workbench", ()):
        for tool in getattr(bench, "_tools", ()):
            function = getattr(tool, "_func", None)
            marked = (tool, function, getattr(function, "func", None))  # the last for a partial
            if any(getattr(part, "needs_approval", False) for part in marked):
                override = getattr(bench, "_tool_overrides", {}).get(tool.name)
                names.add(override.name if override and override.name else tool.name)
    return names


def takes_tools(node: Node) -> bool:
    """Whether the server may add tools. Structured output allows only strict schemas."""
    return (
        isinstance(node, AssistantAgent)
        and node._model_client.model_info["function_calling"]
        and not node._output_content_type
    )


def inner(node: Node) -> dict[str, Node]:
    """The agents and teams that it wraps, by attribute, or calls as tools, by their name."""
    tools = {t.name: t._task_runner for t in own_tools(node) if hasattr(t, "_task_runner")}
    return tools | {
        name: value
        for name, value in vars(node).items()
        if hasattr(value, "run_stream") and isinstance(value, Node)  # the second check is slow
    }


def walk(node: Node, *, tools: bool = True) -> Iterator[Node]:
    """The node and all inside it. Without `tools`, only those that take part in the chat."""
    yield node
    wrapped = (child for name, child in inner(node).items() if tools or name in vars(node))
    for child in (*getattr(node, "_participants", ()), *wrapped):
        yield from walk(child, tools=tools)


def memories(node: Node) -> list[Any]:
    return getattr(node, "_memory", None) or []


def refuse_unsupported(build_agent: Callable[[], Node]) -> Node:
    """Returns a sample of what `build_agent` builds."""
    root, second = build_agent(), build_agent()
    if not isinstance(root, Node):
        raise StartupError("build_agent() must return an AutoGen AgentChat agent or team.")
    reused = {id(part) for node in walk(second) for part in _stateful_parts(node)}
    for node in walk(root):
        for part in _stateful_parts(node):
            if id(part) in reused:
                raise StartupError(
                    f"Every session would share one {type(part).__name__} ({node.name}), and "
                    "what it remembers. Create it inside build_agent()."
                )
        if reason := _problem(node, root):
            raise StartupError(f"{type(node).__name__} {node.name!r} cannot be served: {reason}.")
    return root


def _stateful_parts(node: Node) -> list[object]:
    held = (getattr(node, name, None) for name in ("_model_context", "_termination_condition"))
    return [node, *memories(node), *(part for part in held if part is not None)]


def _problem(node: Node, root: Node) -> str | None:
    if isinstance(node, UserProxyAgent):
        return "it waits for input inside a turn. End the turn instead; the next prompt answers"
    if isinstance(node, MagenticOneGroupChat):
        return "it erases its history at every prompt. Use another kind of team"
    if isinstance(node, BaseGroupChat) and not node._embedded_runtime:
        return "a runtime of your own would outlive the turn. Remove the runtime argument"
    if not all(isinstance(memory, ListMemory) for memory in memories(node)):
        return "only a ListMemory can be kept apart for each session. Search others from a tool"
    if (gated := gated_tools(node)) and not (node is root and isinstance(node, AssistantAgent)):
        return (
            f"{min(gated)} needs approval, and only a single AssistantAgent can pause, not one in "
            "a team or a tool. Give that tool to an agent on top, and the team to it as a TeamTool"
        )
    return None
