"""What the owner's context providers do to a response, which shows only while the agent runs."""

from typing import Any

from agent_framework import (
    AgentContext,
    AgentSession,
    ContextProvider,
    SessionContext,
)

from ...core.errors import ApiError
from .filters import adapted
from .history import SOURCE
from .holds import middleware_of
from .replays import content_of
from .scope import SCOPE, Next


class AddedMiddleware(ContextProvider):
    """Follows the owner's providers, which may add middleware to each run."""

    def __init__(self) -> None:
        super().__init__(SOURCE)

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, **_: Any
    ) -> None:
        if not (scope := SCOPE.get()):
            return
        scope.run.hold(middleware_of(agent, context.get_middleware()))
        context.middleware = {name: adapted(added) for name, added in context.middleware.items()}
        if session in scope.served:
            scope.show_answers(context.input_messages)


async def await_providers(context: AgentContext, call_next: Next) -> None:
    """Once adapted, it streams the response as `after_run` left it."""
    await call_next()


class Unchanged(ContextProvider):
    """Goes before and after a workflow's providers. Its outputs are said before they run."""

    def __init__(self) -> None:
        super().__init__(SOURCE)

    async def after_run(self, *, context: SessionContext, **_: Any) -> None:
        content = content_of(context.response.messages if context.response else ())
        if context.metadata.setdefault(SOURCE, content) != content:
            raise ApiError(
                "turn_failed",
                "A context provider changed the workflow's response, which cannot reach the reply "
                "from there. Change it in a member's middleware, or in the workflow's last step.",
            )
