"""A `Session` that exists at start-up would hold all users' words, so each conversation gets a
stand-in for it, which is saved with the turn."""

from contextvars import ContextVar
from typing import Any

from agents import SessionSettings

from app.server.adapters.openai_agents import private
from app.server.adapters.openai_agents.closures import held_by
from app.server.adapters.openai_agents.team import Team, numbered

STAND_INS: ContextVar[dict[int, "History"]] = ContextVar("stand_ins")
"""The running turn's, by the `id` of the session that each replaces."""


class History:
    def __init__(self, shared: Any, items: list[Any]) -> None:
        self.session_id: str = shared.session_id
        self.session_settings: SessionSettings | None = getattr(shared, "session_settings", None)
        self.items = items

    async def get_items(self, limit: int | None = None) -> list[Any]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return self.items[0 if limit is None else max(len(self.items) - limit, 0) :]

    async def add_items(self, items: list[Any]) -> None:
        self.items += items

    async def pop_item(self) -> Any:
        return self.items.pop() if self.items else None

    async def clear_session(self) -> None:
        self.items.clear()


def shared_sessions(team: Team) -> dict[str, Any]:
    """Those that the team's tools, guardrails and instructions hold, by the key they are saved at."""
    code = [private.code_of(tool) for tool in team.function_tools()]
    for agent in team.agents.values():
        guardrails: list[Any] = [*agent.input_guardrails, *agent.output_guardrails]
        code += [agent.instructions, *(each.guardrail_function for each in guardrails)]
    found: dict[str, Any] = {}
    for value in held_by(*code):
        if hasattr(type(value), "add_items") and hasattr(value, "session_id"):
            found[numbered(value.session_id, found)] = value
    return found
