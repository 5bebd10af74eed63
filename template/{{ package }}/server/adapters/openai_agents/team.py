"""The agents that a root agent leads to. The SDK has no public way to walk them."""

from collections.abc import Iterable, Iterator

from agents import Agent, FunctionTool, Handoff, handoff

from ...core.errors import ApiError, StartupError
from ..inspection import walk
from . import private
from .closures import held_by

DECLARE_TARGET = "Add handoff(that_agent, is_enabled=False) to the same agent's handoffs."


class Team:
    def __init__(self, root: Agent) -> None:
        if not isinstance(root, Agent):
            raise StartupError(f"build_agent() must return an Agent, not {type(root).__name__}.")
        self.root = root
        everyone = list(walk(root, lambda agent: [*_targets(agent), *_helpers(agent)]))
        speakers = list(walk(root, _targets))
        self.agents = _by_key([*speakers, *everyone])
        self.speakers = _by_key(speakers)
        """The agents that can hold the conversation."""

    def speaks(self, agent: Agent) -> bool:
        return any(agent is each for each in self.speakers.values())

    def key(self, agent: Agent) -> str:
        """What a session knows a speaker by. A copy made during a turn counts as its original."""
        for key, each in self.speakers.items():
            if each is agent:
                return key
        if agent.name in self.speakers:
            return agent.name
        message = f"A session cannot stay with {agent.name!r}, which was unknown at start-up."
        raise ApiError("turn_failed", f"{message} {DECLARE_TARGET}")

    def function_tools(self) -> Iterator[FunctionTool]:
        for agent in self.agents.values():
            yield from (tool for tool in agent.tools if isinstance(tool, FunctionTool))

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


def numbered(name: str, taken: Iterable[str]) -> str:
    """The name, or the first free one of name#2, name#3 and so on."""
    key, count, taken = name, 1, set(taken)
    while key in taken:
        key = f"{name}#{(count := count + 1)}"
    return key


def _by_key(agents: Iterable[Agent]) -> dict[str, Agent]:
    found: dict[str, Agent] = {}
    for agent in {id(agent): agent for agent in agents}.values():
        found[numbered(agent.name, found)] = agent
    return found


def _helpers(agent: Agent) -> Iterator[Agent]:
    return filter(None, map(private.helper_of, agent.tools))


def _targets(agent: Agent) -> list[Agent]:
    """A `Handoff` made by hand does not say where it leads. The agents that its code holds get a
    disabled handoff each, since the SDK must find them too, to resume a pause."""
    ways = [(w, private.handoff_target(w) if isinstance(w, Handoff) else w) for w in agent.handoffs]
    targets: list[Agent] = [target for _, target in ways if target]
    for way in (way for way, target in ways if isinstance(way, Handoff) and not target):
        held = [each for each in held_by(way.on_invoke_handoff) if isinstance(each, Agent)]
        if not held and way.agent_name not in {target.name for target in targets}:
            raise StartupError(
                f"The agent that the handoff {way.tool_name!r} leads to cannot be found, so a "
                f"session could not stay with it. {DECLARE_TARGET}"
            )
        for target in held:
            if not any(target is each for each in targets):
                name = f"{way.tool_name}_target_{len(targets)}"
                unused = handoff(target, tool_name_override=name, is_enabled=False)
                agent.handoffs = [*agent.handoffs, unused]
                targets.append(target)
    return targets
