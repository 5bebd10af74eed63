"""How a turn reaches into an agent that all sessions share: each hook looks up the running turn."""

from collections.abc import Awaitable, Callable
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ContextProvider,
    FunctionInvocationContext,
    FunctionMiddleware,
    Message,
    MiddlewareFailure,
    MiddlewareTermination,
    ResponseStream,
    SessionContext,
)
from agent_framework.exceptions import UserInputRequiredException

from app.server.adapters.contract import (
    RUN,
    refuse_name_clash,
)
from app.server.adapters.maf.tools import stand_ins, tool_names
from app.server.adapters.tool_calls import (
    as_call,
    result_text,
    tool_failure,
)
from app.server.events import Answers, ToolCall

SOURCE = "agent_server"
TURN_ID = "turn-"
"""Begins the id of each prompt. The framework writes user messages of its own."""
Next = Callable[[], Awaitable[None]]
OUTPUT_LIMIT = 8192
SHORT_BY_DEFAULT = ("agent_framework_anthropic", "agent_framework_bedrock")
"""The packages whose clients stop a reply at 1,024 tokens unless they are given a limit."""


def starts_turn(message: Message) -> bool:
    return (message.message_id or "").startswith(TURN_ID)


def tool_call(call: Content) -> ToolCall:
    return as_call(call.call_id, call.name, call.arguments)


class Meter(ChatMiddleware):
    """Sits on the client, so that it counts every agent that uses the client."""

    async def process(self, context: ChatContext, call_next: Next) -> None:
        if not (run := RUN.get()):
            return await call_next()

        def add_usage(response: ChatResponse[Any]) -> None:
            usage = response.usage_details or {}
            run.model_calls.after(
                usage.get("input_token_count") or 0, usage.get("output_token_count") or 0
            )

        options = context.options or {}
        if not options.get("max_tokens") and any(
            base.__module__.startswith(SHORT_BY_DEFAULT) for base in type(context.client).__mro__
        ):
            context.options = {**options, "max_tokens": OUTPUT_LIMIT}
        run.model_calls.before()
        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_result_hook(add_usage)
        elif context.result:
            add_usage(context.result)


class ToolFailures(FunctionMiddleware):
    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        if not (run := RUN.get()):
            return await call_next()
        call = as_call(context.metadata.get("call_id"), context.function.name, context.arguments)
        if isinstance(verdict := run.tool_calls.before(call), str):
            context.result = verdict
            return
        if verdict != call:
            context.arguments = verdict.arguments
        try:
            await call_next()
        except (MiddlewareFailure, MiddlewareTermination, UserInputRequiredException):
            raise
        except Exception as error:
            context.result = tool_failure(error)
        run.tool_calls.after(call.id, result_text(context.result))


class ModelCalls(ContextProvider, ChatMiddleware):
    """Edits the main agent's model calls.

    It is a provider because only a provider's middleware runs after a harness has loaded history.
    """

    def __init__(self, history: str, store: bool | None) -> None:
        super().__init__(SOURCE)
        self._history, self._store = history, store

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, **_: Any
    ) -> None:
        if not (run := RUN.get()):
            return
        context.extend_middleware(SOURCE, self)
        names = tool_names(agent, context.tools)
        refuse_name_clash(run.tools, names)  # providers add theirs too late for `check_tools`
        if isinstance(run.input, Answers) and all(
            server.is_connected for server in agent.mcp_tools
        ):
            names |= {tool.name for tool in run.tools}
            context.extend_tools(SOURCE, stand_ins(session.state[self._history]["messages"], names))

    async def process(self, context: ChatContext, call_next: Next) -> None:
        # The provider stores responses if the owner wants that, but is never asked to recall one.
        options = {
            name: value for name, value in (context.options or {}).items() if name != "store"
        }
        context.options = options if self._store is None else options | {"store": self._store}
        context.messages = self._in_order(list(context.messages))
        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_transform_hook(_forget_conversation).with_result_hook(_emit_calls)

    def _in_order(self, messages: list[Message]) -> list[Message]:
        """Put providers' messages (a todo list) before the prompt, as they are on a new turn.

        On a resume they would come between the paused calls and their results.
        """
        start = next((i for i in reversed(range(len(messages))) if starts_turn(messages[i])), 0)
        return messages[:start] + sorted(messages[start:], key=self._is_conversation)

    def _is_conversation(self, message: Message) -> bool:
        source = message.additional_properties.get("_attribution", {}).get("source_id")
        return source in (None, self._history)


def _forget_conversation(update: ChatResponseUpdate) -> None:
    update.conversation_id = None


def _emit_calls(response: ChatResponse[Any]) -> None:
    """Calls stream in pieces. Here they are whole, and have not yet run."""
    response.conversation_id = None
    run = RUN.get()
    for message in response.messages:
        for content in message.contents:
            if run and content.type == "function_call":
                run.reply.call(tool_call(content))
