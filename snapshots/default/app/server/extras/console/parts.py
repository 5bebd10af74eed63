"""Which steps a session has, and how they leave it."""

from collections.abc import Iterable

from ...sessions.formats import Head
from ...sessions.views import HeldSession, Session
from .formats import FAILED, SAVED, Trace, unpack


def numbers(head: Head, prefix: str) -> list[int]:
    return [int(name.rpartition("/")[2]) for name in head.kept(f"{prefix}/")]


async def traces(session: Session, prefix: str, wanted: Iterable[int]) -> dict[int, Trace]:
    """Those that it has and that can be read, in the order asked for."""
    names = {f"{prefix}/{number}": number for number in wanted}
    parts = await session.parts(list(names))
    found = {number: unpack(parts[name]) for name, number in names.items() if name in parts}
    return {number: trace for number, trace in found.items() if trace}


async def failures(session: Session) -> dict[int, Trace]:
    return await traces(session, FAILED, numbers(session.head, FAILED))


def discard(session: HeldSession, prefix: str, gone: Iterable[int]) -> None:
    for number in set(gone).intersection(numbers(session.head, prefix)):
        session.discard(f"{prefix}/{number}")


async def discard_erased(session: HeldSession, attempt: str) -> None:
    """An attempt that followed an erased turn was sent that turn's text."""
    head = session.head
    discard(session, SAVED, filter(head.is_erased, numbers(head, SAVED)))
    failed = await failures(session)
    kept = {
        n for n, it in failed.items() if it.attempt != attempt and not head.is_erased(it.parent)
    }
    discard(session, FAILED, set(numbers(head, FAILED)) - kept)
