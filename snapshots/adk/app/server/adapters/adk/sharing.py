"""Keeps users apart in ADK's in-memory services, such as those of a tool's module-level Runner.

What a turn writes in one is its user's, and another user's turn that comes to it is refused. A
service that is made for one call, or whose ids differ by user, is never met twice.
"""

from collections.abc import Awaitable, Callable
from functools import cache, wraps
from typing import Any

from google.adk.artifacts import InMemoryArtifactService
from google.adk.memory import InMemoryMemoryService
from google.adk.sessions import InMemorySessionService, State

from ...core.context import LOCAL_USER
from ...core.errors import ApiError
from .. import threads
from .services import refuse

WRITES = "create_session append_event save_artifact add_session_to_memory add_events_to_memory"
READS = "get_session get_user_state load_artifact search_memory"
Method = Callable[..., Awaitable[Any]]


@cache
def guard_services() -> None:
    threads.follow_work()
    for service in (InMemorySessionService, InMemoryMemoryService, InMemoryArtifactService):
        for name in vars(service).keys() & {*WRITES.split(), *READS.split()}:
            setattr(service, name, _guarded(getattr(service, name), name in WRITES.split()))


def _guarded(method: Method, writes: bool) -> Method:
    @wraps(method)
    async def guarded(service: Any, *args: Any, **options: Any) -> Any:
        if turn := threads.turn_served():
            given = dict(zip(("session", "event"), args, strict=False)) | options
            _check(service, given, *turn, writes)
        return await method(service, *args, **options)

    return guarded


def _check(service: Any, given: dict[str, Any], user: str, session_id: str, writes: bool) -> None:
    if session := given.get("session"):
        given |= {
            "app_name": session.app_name,
            "user_id": session.user_id,
            "session_id": session.id,
        }
    of_user = (given.get("app_name"), given.get("user_id"))
    of_session = (*of_user, given.get("session_id"))
    # Where callers are not told apart, each session may be another person's.
    mine = {of_user: user, of_session: user}
    if user == LOCAL_USER:
        mine[of_session] = f"{user}/{session_id}"
    owners = vars(service).setdefault("agent_server_owners", {})
    if any(owners.get(place, owner) != owner for place, owner in mine.items()):
        refuse(
            ApiError(
                "turn_failed",
                f"The turn was refused: the agent keeps an {type(service).__name__} in which it "
                "would read another caller's data. Use an AgentTool or the tool's context, or give "
                "it the `user` and `session_id` of current_turn() as its ids.",
            )
        )
    if not writes:
        return
    event = given.get("event")
    names = [*(event.actions.state_delta if event else given.get("state") or ())]
    names.append(given.get("filename", ""))
    if isinstance(service, InMemoryMemoryService) or any(
        name.startswith(State.USER_PREFIX) for name in names
    ):
        owners[of_user] = mine[of_user]
    elif given.get("session_id"):
        owners[of_session] = mine[of_session]
