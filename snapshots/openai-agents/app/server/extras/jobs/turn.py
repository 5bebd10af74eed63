"""The handle on a job. Its readers get only events that are stored, so that the process which
goes on with it knows all that they have."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Event, ToolResult, Usage
from ...core.settings import Settings
from ...sessions.formats import Attempt, Record
from ...turns.feed import Feed
from ...turns.turn import HandedOverError, Turn
from .splice import Splice

NOT_ITS_FAULT = ("shutting_down", "lease_lost", "store_unavailable")
TOKEN_NEEDED = (
    "The turn was taken over by another process, and needs your token, which is never stored. "
    "POST /sessions/{id}/resume goes on with it."
)


@dataclass(frozen=True)
class AbsentCaller(Caller):
    """One whose token stayed in another process."""

    stop: Callable[[ApiError], None] = lambda error: None

    def need_token(self) -> None:
        self.stop(error := ApiError("token_needed", TOKEN_NEEDED, 409))
        raise error


class JobTurn(Turn):
    def __init__(
        self, caller: Caller, session_id: str, request_id: str, settings: Settings
    ) -> None:
        super().__init__(caller, session_id, request_id, settings.max_session_bytes, True)
        self.settings = settings
        self.is_takeover = False
        self.is_saved = False
        """Whether the store has all that another process needs to go on with it."""
        self.is_followed = self.left_in_order = False
        self.on_follow: Callable[[], None] = lambda: None
        self.splice: Splice | None = None
        self._shown = Feed()

    async def follow(self, position: int = 0) -> AsyncIterator[list[tuple[int, Event]]]:
        self.is_followed = True
        self.on_follow()
        async for events in self._shown.follow(position):
            yield list(enumerate(events, position))
            position += len(events)
        if self.handed_over:
            raise HandedOverError

    def stop(self, error: ApiError) -> bool:
        if self.is_saved and not self.sealed and error.code in NOT_ITS_FAULT:
            self.left_in_order, error = error.code == "shutting_down", HandedOverError()
        return super().stop(error)

    # The rest is for its journal.

    def open_attempt(self, key: tuple[str, str] | None) -> Attempt:
        attempt = super().open_attempt(key)
        limit = int(self.settings.background_timeout_seconds * 1e6)
        attempt.resumable_until = attempt.started_at + limit
        return attempt

    def adopt(self, attempt: Attempt, opening: Record, sent: Sequence[Event]) -> None:
        """Become the turn that another process began."""
        self.open_record(**vars(opening) | {"attempt": attempt.id, "turn": attempt.turn})
        self.feed.add(*sent)
        self.show(len(sent))
        self.attempt, self.began = attempt, True

    def lack_token(self) -> None:
        def stop(error: ApiError) -> None:
            self.on_loop(self.stop, error)  # at once, or the tool's error would be saved as a step

        self.caller = AbsentCaller(self.caller.user, None, self.caller.roles, stop)

    def unseal(self) -> None:
        """A run has failed, and another will follow. A `stop` waits for its `allow_stop`."""
        self.sealed, self._task = False, None

    def start_over(self) -> None:
        self.open_record(usage=Usage(), tool_files=[], seed_files=[])
        self.splice = Splice(self.feed.events) if self.feed.events else None

    def publish(self, event: Event) -> None:
        if isinstance(event, ToolResult):
            self.progress.flush()
        for each in self.splice.passed(event) if self.splice else [event]:
            super().publish(each)

    def show(self, count: int) -> None:
        if events := self.feed.events[len(self._shown.events) : count]:
            self._shown.add(*events)

    def end(self, error: ApiError | None) -> None:
        super().end(error)
        if self.is_takeover and not self.began:  # the job is as it was, for the next try
            self.error = HandedOverError()
        if not self.handed_over:
            self.show(len(self.feed.events))
        self._shown.close()
