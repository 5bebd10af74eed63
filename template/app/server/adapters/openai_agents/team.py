"""The agents that a root agent leads to. The SDK has no public way to walk them."""

import inspect
from collections.abc import Iterator
from typing import Any

from agents import Agent, Handoff
from agents.sandbox import SandboxAgent

from app.server.adapters.inspection import PROVIDER_HISTORY, walk
from app.server.errors import StartupError

OTHER_HISTORIES = (*PROVIDER_HISTORY, "session")
AGENT_REFERENCES = ("agent", "current_agent", "source_agent", "target_agent")


class Team:
    def __init__(self, root: Agent) -> None:
        if not isinstance(root, Agent):
            raise StartupError(f"build_agent() must return an Agent, not {type(root).__name__}.")
        self.root = root
        self.speakers = _reach(root, through_tools=False)
        """The agents that can hold the conversation, by name."""
        self.agents = self.speakers | _reach(root, through_tools=True)
        for agent in self.agents.values():
            _refuse_outside_state(agent)

    def tool_names(self) -> set[str]:
        return {
            *(tool.name for agent in self.speakers.values() for tool in agent.tools),
            *(
                way.tool_name if isinstance(way, Handoff) else Handoff.default_tool_name(way)
                for agent in self.speakers.values()
                for way in agent.handoffs
            ),
        }

    def renamed_since(self, names: list[str]) -> dict[str, str]:
        """Old names to new. If agents were added or removed as well, only the root's is certain."""
        gone = [name for name in names if name not in self.agents]
        added = [name for name in self.agents if name not in names]
        if len(gone) == len(added):
            return dict(zip(gone, added, strict=True))
        return {names[0]: self.root.name} if names[0] in gone else {}


def rename_agents(saved: Any, renamed: dict[str, str]) -> Any:
    """A saved RunState with its references to agents brought up to date."""
    if renamed and isinstance(saved, list):
        return [rename_agents(value, renamed) for value in saved]
    if not (renamed and isinstance(saved, dict)):
        return saved
    edited = {key: rename_agents(value, renamed) for key, value in saved.items()}
    for key, value in edited.items():
        if key in AGENT_REFERENCES and isinstance(value, dict) and value.get("name") in renamed:
            value["name"] = renamed[value["name"]]
        elif key == "agent_name" and isinstance(value, str):
            edited[key] = renamed.get(value, value)
        elif key == "tool_use_tracker":
            edited[key] = {renamed.get(name, name): tools for name, tools in value.items()}
    return edited


def _reach(root: Agent, through_tools: bool) -> dict[str, Agent]:
    def leads_to(agent: Agent) -> Iterator[Agent]:
        yield from map(_target, agent.handoffs)
        if through_tools:
            yield from filter(None, (getattr(t, "_agent_instance", None) for t in agent.tools))

    found: dict[str, Agent] = {}
    for agent in walk(root, leads_to):
        if found.setdefault(agent.name, agent) is not agent:
            raise StartupError(
                f"Two agents are named {agent.name!r}. Sessions know agents by name: rename one."
            )
    return found


def _target(way: Agent | Handoff[Any, Any]) -> Agent:
    if isinstance(way, Agent):
        return way
    if way._agent_ref and isinstance(agent := way._agent_ref(), Agent):
        return agent
    raise StartupError(
        f"The handoff {way.tool_name!r} does not say which agent it leads to, so a session could "
        "not stay with that agent. Make it with handoff(agent)."
    )


def _refuse_outside_state(agent: Agent) -> None:
    if isinstance(agent, SandboxAgent):
        raise StartupError(
            f"{agent.name!r} is a SandboxAgent, whose workspace cannot be saved with a session."
        )
    for name in _fixed_histories(agent):
        raise StartupError(
            f"The agent {agent.name!r} fixes `{name}`, so all sessions would share one history. "
            "Remove it: the server keeps each session's history."
        )


def _fixed_histories(agent: Agent) -> Iterator[str]:
    options: list[Any] = [agent.model_settings.extra_args, agent.model_settings.extra_body]
    for tool in agent.tools:
        if getattr(tool, "_agent_instance", None):
            invoker: Any = getattr(tool, "on_invoke_tool", None)
            if run := getattr(invoker, "_invoke_tool_impl", None):  # closes over as_tool's options
                options.append(inspect.getclosurevars(inspect.unwrap(run)).nonlocals)
    for given in filter(None, options):
        yield from (name for name in OTHER_HISTORIES if given.get(name) is not None)
