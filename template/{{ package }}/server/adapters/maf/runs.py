"""One run of an agent that the user deals with: the served one, or a member of a workflow."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from agent_framework import (
    Agent,
    AgentResponse,
    AgentResponseUpdate,
    AgentSession,
    Content,
    Message,
)

from ...core.errors import ApiError
from . import pauses
from .events import Events, texts
from .history import SOURCE
from .scope import AGENT, Scope
from .tools import function_tool

NO_OBJECT = "The answer does not fit the agent's response_format, so `output` is its text."


class AgentRun:
    response: AgentResponse[Any]
    """Set once `updates` has ended."""

    def __init__(self, scope: Scope, events: Events, agent: Agent[Any]) -> None:
        self.requests: list[Content] = []
        self._scope, self._events, self._agent = scope, events, agent
        self._format = agent.default_options.get("response_format")

    async def updates(
        self, messages: list[Message], session: AgentSession
    ) -> AsyncIterator[AgentResponseUpdate]:
        scope, events = self._scope, self._events
        answered = pauses.apply_reviews(scope, session, messages)
        scope.served[session] = events
        spoke = False
        async with self._agent.run(
            messages,
            stream=True,
            session=session,
            tools=[function_tool(tool) for tool in scope.run.tools],
            # With `store` on, the framework would leave history to the provider.
            options={"store": False, "instructions": scope.run.instructions},
            function_invocation_kwargs=dict(scope.kwargs),
            client_kwargs={AGENT: self._agent.name or "agent"},
        ) as stream:
            async for update in stream:
                events.hear(update, self)
                for content in update.contents:
                    if content.user_input_request:
                        self._wait_for(content, answered)
                    elif content.type == "function_result":
                        events.pause()
                        scope.show_result(content)
                if not spoke and update.text:
                    spoke = True
                    await asyncio.sleep(0)  # a buffered stream never lets the text out
                yield update
            self.response = await stream.get_final_response()
        scope.show_answers(messages)
        events.finish(self.response.messages)
        del scope.served[session]
        session.state.pop(SOURCE, None)

    @property
    def text(self) -> str:
        return "".join(texts(self.response.messages)[-1:])

    @property
    def value(self) -> Any:
        """The structured answer. It is parsed anew, since a filter may have changed its text."""
        if self._format is None or self.requests or not self.text:
            return None
        answer = Message("assistant", [self.text])
        try:
            return AgentResponse[Any](messages=[answer], response_format=self._format).value
        except ValueError:
            model_calls = self._scope.run.model_calls
            # A refusal, a cut answer or a middleware's own words are the reply all the same.
            if model_calls.finish != "stop" or self.text not in self._scope.written:
                model_calls.warnings.add(NO_OBJECT)
                return None
            raise ApiError(
                "turn_failed",
                "The model's answer does not fit the agent's response_format, so the turn was not "
                "saved. Try again, or use a model that enforces the format.",
            ) from None

    @property
    def output(self) -> Any:
        """Middleware may end a run at a tool, whose result is then the only answer."""
        if self.text or not self.response.messages:
            return self.value
        results = [c for c in self.response.messages[-1].contents if c.type == "function_result"]
        return results[-1].result if results else None

    def _wait_for(self, request: Content, answered: set[str | None]) -> None:
        if not pauses.is_about_a_call(request):
            raise ApiError(
                "turn_failed", f"The agent asked for {request.type}, which no client can answer."
            )
        if (call := request.function_call) and call.id in answered:
            self._scope.run.reply.result(call.call_id or "", pauses.CHANGED)
            self._scope.show_call(call)
        self.requests.append(request)
