"""AutoGen: an agent holds its conversation, so each turn builds one and loads the session.

To pause, the adapter stops the agent after the model has asked for tools and before any runs.
To resume, it gives the agent that same reply again, and the answers in place of some results.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallRequestEvent
from autogen_core.models import AssistantMessage, CreateResult, RequestUsage, SystemMessage

from app.server.adapters.autogen.agents import (
    Node,
    gated_tools,
    own_tools,
    refuse_unsupported,
    takes_tools,
    walk,
)
from app.server.adapters.autogen.calls import Calls, Model, Workbench
from app.server.adapters.autogen.history import History
from app.server.adapters.autogen.reply import Reporter
from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.tool_calls import (
    as_call,
)
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import ToolCall


class AutoGenAdapter:
    framework = "autogen"

    def __init__(self, build_agent: Callable[[], Node], setup: Setup) -> None:
        self._build_agent = build_agent
        sample = refuse_unsupported(build_agent)
        self._takes_client_tools = takes_tools(sample)
        self._tools = {
            tool.name: tool
            for node in walk(sample, tools=False)
            for tool in (*own_tools(node), *getattr(node, "_handoff_tools", ()))
        }

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, set(self._tools))
        if not self._takes_client_tools and any(tool.call is None for tool in tools):
            raise ApiError(
                "invalid_request",
                "This agent cannot pause for the client's tools: in AutoGen only a single "
                "AssistantAgent without structured output can. Send the request without tools.",
            )

    def parameters(self, tool: str) -> dict[str, Any] | None:
        return dict(self._tools[tool].schema["parameters"]) if tool in self._tools else None

    async def run(self, run: Run) -> Outcome:
        calls = Calls(run)
        # A team does not let a cancellation through until its work is done. So it runs in a task
        # of its own, and the token stops that work.
        task = asyncio.create_task(self._run(run, calls))
        try:
            return await asyncio.shield(task)
        except RuntimeError as error:
            raise error from calls.model_error or error.__cause__
        finally:
            calls.token.cancel()
            task.cancel()

    async def _run(self, run: Run, calls: Calls) -> Outcome:
        root = self._build_agent()
        history, gated = History(run, root), gated_tools(root)
        pausing = (
            gated | run.client_tools | {tool.name for tool in run.tools if tool.needs_approval}
        )
        _instrument(root, calls)
        task = await history.start()
        if task is None:
            calls.replay = _take_paused_reply(root)
        reply = Reporter(run, is_team=not isinstance(root, AssistantAgent))
        waiting: list[ToolCall] = []
        stream = root.run_stream(
            task=task, cancellation_token=calls.token, output_task_messages=False
        )
        async with aclosing(stream):
            async for message in stream:
                reply.add(message)
                if isinstance(message, ToolCallRequestEvent):
                    asked = [as_call(c.id, c.name, c.arguments) for c in message.content]
                    if not calls.replaying and (waiting := [c for c in asked if c.tool in pausing]):
                        break
                    calls.replaying = False
                    for call in asked:
                        run.reply.call(call)
        return Outcome(await history.export(), waiting)


def _instrument(root: Node, calls: Calls) -> None:
    run, in_chat = calls.run, set(walk(root, tools=False))
    node: Any
    for node in set(walk(root)):
        if node is not root and gated_tools(node):  # start-up may have seen a different agent
            raise ApiError("turn_failed", f"{node.name} cannot pause for the approval of a tool.")
        if getattr(node, "_model_client", None):
            node._model_client = Model(node._model_client, calls)
        if not isinstance(node, AssistantAgent):
            continue
        tools = list(run.tools) if node in in_chat and takes_tools(node) else []
        vars(node)["_workbench"] = [Workbench(list(node._workbench), tools, calls)]
        if run.instructions and node in in_chat:
            texts = [*(message.content for message in node._system_messages), run.instructions]
            node._system_messages = [SystemMessage(content="\n\n".join(texts))]


def _take_paused_reply(root: Node) -> CreateResult:
    messages = root.model_context._messages if isinstance(root, AssistantAgent) else []
    match messages.pop() if messages else None:
        case AssistantMessage(content=list(content), thought=thought):
            return CreateResult(
                finish_reason="function_calls",
                content=content,
                thought=thought,
                usage=RequestUsage(0, 0),
                cached=True,
            )
    raise UnreadableStateError("its state lacks the call that it is waiting for")
