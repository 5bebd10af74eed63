"""The one place that sees each model call before it is sent, and after it ends."""

from collections.abc import Callable

from app.server.errors import ApiError
from app.server.events import Usage
from app.server.settings import Settings


class ModelCalls:
    """One turn's. Any thread may use it. `stop` fails the turn, which an exception might not:
    frameworks swallow them."""

    def __init__(self, limits: Settings, usage: Usage, stop: Callable[[ApiError], None]) -> None:
        self.refusal: ApiError | None = None
        """Once set, no call is let through."""
        self._limits = limits
        self._usage = usage
        self._stop = stop
        self._count = 0

    def before(self) -> None:
        """Call it in the task or thread that then makes the call. Raises if it must not."""
        self._count += 1
        if self._count > (limit := self._limits.max_model_calls):
            message = f"The turn needed more than {limit} model calls (AGENT_MAX_MODEL_CALLS)."
            self.refusal = self.refusal or ApiError("model_call_limit", message)
            self._stop(self.refusal)
        if self.refusal:
            raise ApiError(self.refusal.code, self.refusal.message)

    def after(self, input_tokens: int, output_tokens: int) -> None:
        self._usage.input_tokens += input_tokens
        self._usage.output_tokens += output_tokens
