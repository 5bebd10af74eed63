"""What is kept beside a pause that needs a role, until all of its answers are in."""

from typing import Self

from pydantic import BaseModel

from ..core.events import Decision, ReviewedCall
from .formats import Record, decode
from .views import Session

PREFIX = "waiting/"


class Waiting(BaseModel):
    """Its keys are approval ids, or for `results` call ids. Without it, people are asked again."""

    roles: dict[str, str] = {}
    """A pause may be older than the rule that gives it one."""
    decisions: dict[str, Decision] = {}
    results: dict[str, str] = {}

    @classmethod
    async def read(cls, session: Session, paused: Record) -> Self:
        name = f"{PREFIX}{paused.turn}"
        parts = await session.parts([name] if name in session.head.kept(PREFIX) else [])
        waiting = decode(cls, parts[name]) if parts else cls()
        waiting.roles = roles_in(paused) | waiting.roles
        return waiting


def roles_in(paused: Record) -> dict[str, str]:
    """As it paused. A call that has its approval already may pause again, to ask its user."""
    calls = paused.approvals.items()
    return {name: c.role for name, c in calls if isinstance(c, ReviewedCall) and not c.approved}
