"""Microsoft Agent Framework: one agent serves every session, and each turn loads an AgentSession.

What is saved is that session and, while it waits for answers, `waiting` (the framework's requests).
"""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from agent_framework import (
    Agent,
    AgentSession,
    Content,
    FunctionTool,
    Message,
    ToolApprovalMiddleware,
)

from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.maf.middleware import SOURCE, TURN_ID, starts_turn, tool_call
from app.server.adapters.maf.preparation import prepare
from app.server.adapters.maf.sessions import dump_session, load_session
from app.server.adapters.maf.tools import function_tool, tool_names, tools_of
from app.server.adapters.tool_calls import (
    result_text,
)
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import Prompt


class MafAdapter:
    framework = "maf"

    def __init__(self, build_agent: Callable[[], Agent[Any]], setup: Setup) -> None:
        self._agent = build_agent()
        self._history, *self._nested_histories = prepare(self._agent)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, tool_names(self._agent))

    def parameters(self, tool: str) -> dict[str, Any] | None:
        own = (each for each in tools_of(self._agent) if isinstance(each, FunctionTool))
        return next((each.parameters() for each in own if each.name == tool), None)

    async def run(self, run: Run) -> Outcome:
        session, messages = self._load(run)
        # With `store` on, the framework would leave history to the provider. See `ModelCalls`.
        options: Any = {"store": False, "instructions": run.instructions}
        tools = [function_tool(tool) for tool in run.tools]
        waiting: list[Content] = []
        spoke = False
        async with self._agent.run(
            messages, stream=True, session=session, tools=tools, options=options
        ) as stream:
            async for update in stream:
                for content in update.contents:
                    repeats = "replace" in (content.merge_mode, update.merge_mode)
                    if content.user_input_request:
                        _refuse_unanswerable(content)
                        waiting.append(content)
                    elif content.type == "function_result":
                        run.reply.result(content.call_id or "", result_text(content.result))
                    elif content.type == "text" and not repeats:
                        run.reply.say(content.text or "")
                        if content.text and not spoke:
                            spoke = True
                            await asyncio.sleep(0)  # a buffered stream never lets the text out
        waiting += self._queued_approvals(session)
        session.state.pop(SOURCE, None)
        state = dump_session(session, self._history)
        if waiting:
            state["waiting"] = [request.to_dict() for request in waiting]
        return Outcome(state, [tool_call(ask.function_call or ask) for ask in waiting])

    def _load(self, run: Run) -> tuple[AgentSession, list[Message]]:
        """The session, and the messages that this turn adds to it."""
        try:
            if run.state is None:
                session = AgentSession()
                seed = [_message(message.role, message.content) for message in run.seed]
                session.state[self._history] = {"messages": seed}
            else:
                session = load_session(run.state, self._history)
            history = session.state[self._history]
            history["messages"] = run.window(history["messages"], starts_turn)
            for nested in filter(None, map(session.state.get, self._nested_histories)):
                nested["messages"] = run.window(nested["messages"], lambda m: m.role == "user")
            if isinstance(run.input, Prompt):
                return session, [_message("user", run.input.text)]
            return session, [_answer(run, Content.from_dict(ask)) for ask in run.state["waiting"]]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise UnreadableStateError("its saved state does not fit this agent") from error

    def _queued_approvals(self, session: AgentSession) -> list[Content]:
        """A harness asks for one approval at a time. Our clients get them all at once."""
        queued = []
        for middleware in self._agent.middleware or ():
            if isinstance(middleware, ToolApprovalMiddleware):
                state = session.state.get(middleware.source_id, {})
                queued += state.pop("queued_approval_requests", [])
        return [Content.from_dict(request) for request in queued]


def _message(role: str, text: str) -> Message:
    prefix = TURN_ID if role == "user" else ""
    return Message(role, [text], message_id=prefix + secrets.token_hex(6))


def _refuse_unanswerable(request: Content) -> None:
    if request.type not in ("function_approval_request", "function_call"):
        raise ApiError(
            "turn_failed", f"The agent asked for {request.type}, which no client can answer."
        )


def _answer(run: Run, request: Content) -> Message:
    if request.function_call:
        approved = run.answers.decisions[tool_call(request.function_call).id].approved
        return Message("user", [request.to_function_approval_response(approved)])
    call = tool_call(request)
    result = Content.from_function_result(
        call.id, id=request.id, result=run.answers.results[call.id]
    )
    run.reply.result(call.id, result_text(result.result))
    return Message("tool", [result])
