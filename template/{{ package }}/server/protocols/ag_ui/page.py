"""What the page sends beside its messages: context for the model, and state of its own."""

from typing import Any

from ag_ui.core import BaseEvent, Context, StateSnapshotEvent

from ...conversations.threads import shared_state
from ...core.errors import ApiError, NoInstructionsError
from ...core.settings import EnvSettings
from ...sessions.views import Session
from ...turns.agent import Agent

HEADING = "The user's application gives this context for the conversation."


class AgUiSettings(EnvSettings):
    ag_ui_show_context: bool = True


class Briefing:
    """Makes `context` into a turn's instructions, for an agent that takes them."""

    def __init__(self, settings: AgUiSettings, agent: Agent) -> None:
        self.enabled = settings.ag_ui_show_context
        self._agent = agent
        self._refused = False

    def instructions(self, entries: list[Context], resumes: bool) -> str | None:
        """None if they would be refused."""
        if self._refused or (resumes and self._may_refuse()):
            return None
        # A page reorders its entries as it renders, which would cost the provider's cache.
        ordered = sorted(entries, key=lambda entry: entry.description)
        return "\n\n".join([HEADING, *(f"{each.description}:\n{each.value}" for each in ordered)])

    def was_refused(self, error: ApiError) -> bool:
        """An adapter says so only by failing a turn, before the agent has run."""
        self._refused |= (refused := isinstance(error, NoInstructionsError))
        return refused

    def _may_refuse(self) -> bool:
        """To find out by trying would spend the pause. Whatever takes tools takes instructions."""
        try:
            self._agent.adapter.check_tools([])
        except ApiError:
            return True
        return False


class PageState:
    """The client's state. Keys that the agent has published are the agent's, the rest the page's."""

    def __init__(self, given: Any, framework: str) -> None:
        self.own: dict[str, Any] = given if isinstance(given, dict) else {}
        self.saved: dict[str, Any] = {}
        self._framework = framework

    async def read(self, session: Session) -> None:
        self.saved = await shared_state(session, self._framework)
        self.own = {key: value for key, value in self.own.items() if key not in self.saved}

    def snapshot(self, shared: dict[str, Any]) -> BaseEvent:
        return StateSnapshotEvent(snapshot=self.own | shared)
