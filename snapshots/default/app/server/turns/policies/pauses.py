"""A pause as the owner's `approvers` see it now: which answers it needs, and from whom."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from ...adapters.approvers import Approvers, UnjudgedError
from ...core.events import Decision, ReviewedCall
from ...sessions.formats import Record
from ...sessions.views import Session
from ...sessions.waiting import Waiting
from ...stores.contract import Key, is_valid_id


@dataclass
class Pause:
    record: Record
    kept: Waiting
    approvers: Approvers

    @classmethod
    async def read(cls, session: Session, record: Record, approvers: Approvers) -> Self:
        return cls(record, await Waiting.read(session, record), approvers)

    @classmethod
    async def all_in(cls, session: Session, approvers: Approvers, but: int = 0) -> list[Self]:
        """A session has one on each branch that waits."""
        turns = [turn for turn, it in session.head.checkpoints.items() if it.paused and turn != but]
        return [await cls.read(session, each, approvers) for each in await session.records(turns)]

    def role_to_run(self, name: str, arguments: dict[str, object] | None = None) -> str | None:
        """For the call as it is, or with other arguments. Raises UnjudgedError."""
        call, asked_for = self.record.approvals[name], self.kept.roles.get(name)
        if arguments not in (None, call.arguments) and call.tool in self.approvers.rules:
            return self.approvers.role(replace(call, arguments=arguments or {}))
        if isinstance(call, ReviewedCall) and call.approved:
            return None if arguments in (None, call.arguments) else call.role
        return self.approvers.role(call) or asked_for  # dropping a rule frees no waiting call

    def roles(self) -> dict[str, str]:
        """By approval id, for the calls as they are."""
        found = dict(self.kept.roles)
        for name in self.record.approvals:
            with suppress(UnjudgedError):
                if role := self.role_to_run(name):
                    found[name] = role
        return found

    def allows(self, name: str, said: Decision) -> bool:
        try:
            return not said.approved or self.role_to_run(name, said.arguments) in (None, said.role)
        except UnjudgedError:
            return False

    def decided(self) -> dict[str, Decision]:
        """Less any that a changed rule has made too weak."""
        return {name: said for name, said in self.kept.decisions.items() if self.allows(name, said)}

    def open_roles(self) -> dict[str, str]:
        decided = self.decided()
        return {name: role for name, role in self.roles().items() if name not in decided}


def addressed(approval: str, key: Key) -> str:
    """With an ending that names its session, so that any replica finds it with no index."""
    names = json.dumps(key[:2], ensure_ascii=False, separators=(",", ":")).encode()
    ending = "." + base64.urlsafe_b64encode(names).decode().rstrip("=")
    return approval.removesuffix(ending) + ending


def session_of(approval: str) -> Key | None:
    with suppress(ValueError, RecursionError):
        match json.loads(base64.urlsafe_b64decode(approval.rpartition(".")[2] + "==")):
            case [str(user), str(session_id)] if is_valid_id(user) and is_valid_id(session_id):
                return Key(user, session_id)
    return None
