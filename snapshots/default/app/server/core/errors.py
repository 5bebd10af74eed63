"""Errors that a client or an operator is meant to read."""

from collections.abc import Iterator
from typing import Any

STATUS = {
    "invalid_request": 400,
    "context_overflow": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "turn_mismatch": 409,
    "approval_pending": 409,
    "approval_unknown": 409,
    "approval_used": 409,
    "idempotency_conflict": 409,
    "cancelled": 409,
    "session_full": 409,
    "memory_full": 409,
    "session_incompatible": 409,
    "rewind_unavailable": 409,
    "wrong_agent": 409,
    "too_large": 413,
    "unsupported_media_type": 415,
    "guardrail_tripped": 422,
    "busy": 429,
    "budget_exceeded": 429,
    "provider_busy": 429,
    "internal_error": 500,
    "session_corrupt": 500,
    "memory_corrupt": 500,
    "turn_failed": 502,
    "model_call_limit": 502,
    "token_limit": 502,
    "store_unavailable": 503,
    "lease_lost": 503,
    "auth_unavailable": 503,
    "not_started": 503,
    "shutting_down": 503,
    "turn_timeout": 504,
}


class StartupError(Exception):
    """The server cannot start as configured. The message is printed without a traceback."""


class ToolError(Exception):
    """Raise it in a tool to tell the model what went wrong. Libraries' errors are hidden."""


class ApiError(Exception):
    """A failed request. The client sees the message, so it holds no prompt, key or traceback."""

    def __init__(
        self, code: str, message: str, status: int | None = None, retry_after: int | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status or STATUS[code]
        self.retry_after = retry_after or 1
        self.tool_calls: list[dict[str, Any]] = []

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return {"Retry-After": str(self.retry_after)} if self.status in (429, 503) else {}


class UnreadableStateError(ApiError):
    """A snapshot that this agent cannot continue, although the transcript may be sound."""

    def __init__(self, reason: str, code: str = "session_incompatible") -> None:
        super().__init__(
            code,
            f"This session cannot be continued: {reason}. Its data is untouched. Delete it, or "
            "set AGENT_ON_UNREADABLE_STATE=recover to go on from its transcript.",
        )


class NoInstructionsError(ApiError):
    """This agent cannot be given instructions for one turn. It has not run."""


class StoreUnavailableError(ApiError):
    def __init__(self, message: str = "The session store failed to answer. Try again.") -> None:
        super().__init__("store_unavailable", message)


class LeaseLostError(ApiError):
    def __init__(self) -> None:
        super().__init__(
            "lease_lost", "This server lost its hold on the session and saved nothing. Try again."
        )


class TurnCancelledError(ApiError):
    def __init__(self, reason: str = "The turn was cancelled") -> None:
        super().__init__("cancelled", f"{reason}, and nothing of it was saved.")


class IdempotencyConflictError(ApiError):
    def __init__(self) -> None:
        message = "This Idempotency-Key was used with a different request. Use a new key."
        super().__init__("idempotency_conflict", message)


class InterruptedTurnError(ApiError):
    def __init__(self) -> None:
        message = "The server stopped during this turn, and saved nothing. Its tools may have run."
        super().__init__("interrupted", message, 409)


class SessionFullError(ApiError):
    def __init__(self) -> None:
        super().__init__(
            "session_full",
            "This turn would take the session past its size limit. Start a new session, or raise "
            "AGENT_MAX_SESSION_BYTES (and AGENT_CACHE_MAX_BYTES, with the memory store).",
        )


class GuardrailError(ApiError):
    def __init__(self, whose: str = "A guardrail of the agent") -> None:
        super().__init__("guardrail_tripped", f"{whose} refused the turn, so it was not saved.")


class NoSessionError(ApiError):
    def __init__(self) -> None:
        super().__init__("not_found", "You have no session with this id.")


def internal_error() -> ApiError:
    return ApiError("internal_error", "The server failed. Its log has this request's id.")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and what it wraps, outermost first."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
