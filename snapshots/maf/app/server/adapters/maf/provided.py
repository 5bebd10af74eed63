"""What the owner's context providers do to a response, which shows only while the agent runs."""

from typing import Any

from agent_framework import (
    AgentContext,
    AgentSession,
    ContextProvider,
    SessionContext,
)

from app.server.adapters.maf.filters import adapted
from app.server.adapters.maf.history import SOURCE
from app.server.adapters.maf.holds import middleware_of
from app.server.adapters.maf.replays import content_of
from app.server.adapters.maf.stage import STAGE, Next
from app.server.errors import ApiError


class AddedMiddleware(ContextProvider):
    """Follows the owner's providers, which may add middleware to each run."""

    def __init__(self) -> None:
        super().__init__(SOURCE)

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, **_: Any
    ) -> None:
        if not (stage := STAGE.get()):
            return
        stage.run.hold(middleware_of(agent, context.get_middleware()))
        context.middleware = {name: adapted(added) for name, added in context.middleware.items()}
        if session in stage.served:
            stage.show_answers(context.input_messages)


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
