"""Content from an `after_agent_callback` takes the place of what its agent said.

ADK only adds it as an event. But that event is the final response, and all that an AgentTool
returns, and nothing tells a footer from a refusal.
"""

from google.adk.agents import BaseAgent, Context
from google.adk.events import Event, EventActions

from .agents import members


class Closings:
    """One turn's. An agent in a loop begins and ends once for each round."""

    def __init__(self) -> None:
        self.replaced: dict[str, list[Event]] = {}
        """By the id of a callback's event."""
        self._begun: dict[str, int] = {}
        self._ended: dict[str, int] = {}
        """By an agent's name: how many events the session had by then."""
        self._closing: list[tuple[EventActions, list[Event]]] = []
        """A callback's event has the actions of its context."""

    def begin(self, agent: BaseAgent, context: Context) -> None:
        self._begun[agent.name] = len(context.session.events)

    def end(self, agent: BaseAgent, context: Context) -> None:
        """Before its callbacks."""
        names, events = {each.name for each in members(agent)}, context.session.events
        # It may have run others in its place: by a transfer, or from the owner's code.
        within = events[self._begun.get(agent.name, len(events)) :]
        said = [event for event in within if _is_below(event.branch, context.branch)]
        said += [
            event
            for event in events[self._ended.get(agent.name, 0) :]
            if event.invocation_id == context.invocation_id and event.author in names
            if not self._is_closing_of(agent, event)
        ]
        self._closing.append((context.actions, said))
        self._ended[agent.name] = len(events)

    def note(self, event: Event) -> None:
        for actions, said in self._closing:
            if actions is event.actions and event.content:
                self.replaced[event.id] = said

    def _is_closing_of(self, agent: BaseAgent, event: Event) -> bool:
        return event.author == agent.name and event.id in self.replaced


def _is_below(branch: str | None, parent: str | None) -> bool:
    return not parent or f"{branch}.".startswith(f"{parent}.")
