"""Tags each session with the roles that its pauses wait for, which is how the inbox finds it."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from ...adapters.approvers import Approvers
from ...core.errors import ApiError
from ...core.events import ReviewedCall
from ...sessions.formats import Head, Record, digest, encode
from ...sessions.repository import Sessions
from ...sessions.views import HeldSession, Session
from ...sessions.waiting import PREFIX, Waiting, roles_in
from ...stores.contract import Key
from ..values import Feature, Finished
from .pauses import Pause, addressed

logger = logging.getLogger(__name__)
ANY_ROLE = "role:"
"""Stays until the pause has ended, since it also keeps older servers out of the session."""
FILED_UNDER = Key("server", "approvers", "policies")
BATCH = 100


class Filing(Feature):
    """For one turn, ahead of the protocols, which note how its pause will be worded."""

    def __init__(self, approvers: Approvers) -> None:
        self._approvers = approvers
        self._record: Record | None = None

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        record = self._record = finished.record
        for name, role in Pause(record, Waiting(), self._approvers).roles().items():
            call = record.approvals[name]
            record.approvals[name] = ReviewedCall(call.id, call.tool, call.arguments, role=role)

    @asynccontextmanager
    async def around_save(self, session: HeldSession) -> AsyncIterator[None]:
        """By now protocols have chosen their ids, and it is known which other pauses stay."""
        if (record := self._record) and record.turn in session.head.checkpoints:
            names = {name: addressed(name, session.key) for name in roles_in(record)}
            record.approvals = {names.get(name, name): it for name, it in record.approvals.items()}
            record.questions = {names.get(name, name): it for name, it in record.questions.items()}
            new = Pause(record, Waiting(roles=roles_in(record)), self._approvers)
            file(session, [new, *await Pause.all_in(session, self._approvers, but=record.turn)])
        yield


def tags_for(pauses: Sequence[Pause]) -> set[str]:
    waiting = [pause for pause in pauses if pause.roles()]
    roles = {role for pause in waiting for role in pause.open_roles().values()}
    return {ANY_ROLE + role for role in ("", *roles) if waiting}


def is_misfiled(session: Session, pauses: Sequence[Pause]) -> bool:
    return tags_for(pauses) != {tag for tag in session.head.tags if tag.startswith(ANY_ROLE)}


def file(session: HeldSession, pauses: Sequence[Pause]) -> None:
    """`pauses` are all that the session has. This goes with its next write."""
    tags, parts = tags_for(pauses), {}
    for tag in tags | {tag for tag in session.head.tags if tag.startswith(ANY_ROLE)}:
        session.head.tag(tag, on=tag in tags)
    for pause in pauses:
        kept = pause.kept.model_copy(update={"roles": pause.roles()})
        if kept != Waiting(roles=roles_in(pause.record)):
            parts[f"{PREFIX}{pause.record.turn}"] = encode(kept)
    for name in set(session.head.kept(PREFIX)) - parts.keys():
        session.discard(name)
    for name, data in parts.items():
        session.keep(name, data)


async def refile(session: HeldSession, approvers: Approvers, changed: Pause | None = None) -> None:
    others = await Pause.all_in(session, approvers, but=changed.record.turn if changed else 0)
    file(session, [changed, *others] if changed else others)
    await session.annotate()


async def pauses_of(sessions: Sessions, session: Session, approvers: Approvers) -> list[Pause]:
    """It corrects the session's tags, unless a turn holds it. None, if it cannot be read."""
    try:
        pauses = await Pause.all_in(session, approvers)
    except ApiError as error:
        if error.status == 503:
            raise
        return []
    if is_misfiled(session, pauses):
        with suppress(ApiError):
            async with sessions.hold_if_free(session.key) as held:
                if held and held.head.incarnation == session.head.incarnation:
                    await refile(held, approvers)
    return pauses


async def file_earlier_pauses(sessions: Sessions, approvers: Approvers) -> None:
    """Once for each set of rules, since a pause may be older than the rule that covers it."""
    rules = {name: rule if isinstance(rule, str) else "" for name, rule in approvers.rules.items()}
    done, before = {"rules": digest(str(sorted(rules.items())))}, None
    try:
        if await sessions.values.get(FILED_UNDER) == done:
            return
        while page := await sessions.tagged(["status:paused"], BATCH, before):
            for each in page:
                await pauses_of(sessions, viewed(sessions, each.key, each.head), approvers)
            before = page[-1].position
        await sessions.values.update(FILED_UNDER, lambda _: done)
    except ApiError as error:
        logger.warning("earlier pauses were not put into the inbox: %s", error.code)


def viewed(sessions: Sessions, key: Key, head: Head) -> Session:
    session = Session(sessions.store, sessions.cache, key, None)
    session.head = head
    return session
