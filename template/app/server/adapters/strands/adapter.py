"""Strands: an agent holds its conversation, so each turn builds one and loads a snapshot."""

from collections.abc import Callable, Sequence
from typing import Any

from strands import Agent
from strands.hooks import AfterToolCallEvent, BeforeModelCallEvent
from strands.types._snapshot import Snapshot
from strands.types.content import Message
from strands.types.session import decode_bytes_values, encode_bytes_values

from app.server.adapters.base import (
    ExternalTool,
    Outcome,
    Run,
    parse_arguments,
    refuse_name_clash,
    result_text,
)
from app.server.errors import StartupError
from app.server.events import Text, ToolCall, ToolResult
from app.server.failures import tool_failure


class StrandsAdapter:
    framework = "strands"

    def __init__(self, build_agent: Callable[[], Agent]) -> None:
        self._build_agent = build_agent
        agent = build_agent()
        if agent is build_agent():
            raise StartupError("build_agent() must return a new Agent on each call.")
        self._tool_names = set(agent.tool_names)

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._tool_names)

    async def run(self, run: Run) -> Outcome:
        agent = self._build_agent()
        agent.callback_handler = lambda **_: None
        agent.add_hook(lambda _: run.count_model_call(), BeforeModelCallEvent)
        agent.add_hook(_hide_exception, AfterToolCallEvent)
        if run.state:
            agent.load_snapshot(Snapshot.from_dict(decode_bytes_values(run.state["snapshot"])))
        agent.messages = run.window(agent.messages, _starts_turn)
        prompt: Any = run.prompt or [
            {
                "interruptResponse": {
                    "interruptId": run.state["interrupts"][call],
                    "response": answer,
                }
            }
            for call, answer in run.answers.items()
        ]
        async for event in agent.stream_async(prompt):
            if "data" in event:
                run.emit(Text(event["data"]))
            elif "message" in event:
                _emit_tools(run, event["message"])
            elif "result" in event:
                result = event["result"]
        usage = result.metrics.latest_agent_invocation.usage
        run.add_usage(usage["inputTokens"], usage["outputTokens"])
        calls = _calls(agent.messages[-1])
        waiting = {c.id: i.id for c in calls for i in result.interrupts or () if c.id in i.id}
        snapshot = encode_bytes_values(agent.take_snapshot(preset="session").to_dict())
        approvals = [call for call in calls if call.id in waiting]
        return Outcome({"snapshot": snapshot, "interrupts": waiting}, approvals)


def _starts_turn(message: Message) -> bool:
    return message["role"] == "user" and not any("toolResult" in b for b in message["content"])


def _hide_exception(event: AfterToolCallEvent) -> None:
    if event.exception:
        event.result["content"] = [{"text": tool_failure(event.exception)}]


def _calls(message: Message) -> list[ToolCall]:
    uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
    return [ToolCall(use["toolUseId"], use["name"], parse_arguments(use["input"])) for use in uses]


def _emit_tools(run: Run, message: Message) -> None:
    for call in _calls(message):
        run.emit(call)
    for block in message["content"]:
        if result := block.get("toolResult"):
            parts = [result_text(p.get("text", p.get("json", ""))) for p in result["content"]]
            run.emit(ToolResult(result["toolUseId"], "\n".join(parts)))
