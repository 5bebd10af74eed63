"""The server's agents by name, and which of them a session belongs to."""

import re
from collections.abc import Collection, Mapping

from ..core.errors import ApiError, StartupError
from ..sessions.formats import Head
from ..sessions.views import HeldSession, Session
from .agent import ONLY_AGENT, Agent

NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
RESERVED = ("connect", "agent-tasks")
"""A route below `/ag-ui`, and a `model` of Chat Completions."""


def check_names(names: Collection[object]) -> None:
    """A name goes into paths and stored sessions as it is."""
    if not names:
        raise StartupError("create_app() was given no agent.")
    for name in names:
        if not (isinstance(name, str) and NAME.fullmatch(name)) or name in RESERVED:
            raise StartupError(
                f"create_app() cannot name an agent {name!r}. Use 1 to 64 letters, digits, '_', "
                f"'.' or '-', with no '.' or '-' first. These are taken: {', '.join(RESERVED)}."
            )


class Roster:
    """A `name` is what a request asked for. None leaves it to the session."""

    def __init__(self, agents: Mapping[str, Agent]) -> None:
        self._agents = agents
        self.all = [*agents.values()]
        self.default = next(iter(agents.values()))

    def check(self, name: object, field: str = "agent", code: str = "invalid_request") -> None:
        if name is not None and not (isinstance(name, str) and name in self._agents):
            raise ApiError(code, f"{field}: no agent has this name. GET /agents lists them.")

    def owner(self, head: Head) -> str:
        """A session from before its server's agents had names belongs to the first."""
        return head.agent or self.default.name

    def owns(self, name: str | None, head: Head) -> bool:
        return name in (None, self.owner(head))

    def of(self, session: Session, name: str | None) -> Agent:
        """The agent that would answer in this session. Raises unless it is the one asked for."""
        self.check(name)
        head = session.head
        owner = name if name and not (head.updated_at or head.agent) else self.owner(head)
        if owner not in self._agents:
            raise ApiError(
                "wrong_agent",
                f"This session belongs to the agent {owner!r}, which this server does not have. "
                "Its data is untouched. Start a new session, or serve that agent again.",
            )
        if name not in (None, owner):
            raise ApiError(
                "wrong_agent",
                f"This session belongs to the agent {owner!r}. Start a new one for {name!r}.",
            )
        return self._agents[owner]

    def claim(self, session: HeldSession, name: str | None) -> Agent:
        """As `of`, and whatever is next written of the session says whose it is."""
        agent = self.of(session, name)
        if self._agents.keys() != {ONLY_AGENT}:  # whose sessions go to whichever is named first
            session.head.assign(agent.name, apart=agent is not self.default)
        return agent
