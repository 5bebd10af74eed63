"""Tells the reply what the top agent, or each member of a team, says and calls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from strands import Agent
from strands.agent import AgentResult
from strands.interrupt import Interrupt

from app.server.adapters.reply import Reply
from app.server.adapters.tool_calls import as_call, result_text
from app.server.events import ToolCall


class Ending(NamedTuple):
    interrupts: Sequence[Interrupt] = ()
    output: Any = None


class Speech:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._open: dict[Agent, object] = {}
        """The key of the message that is streaming."""
        self._answers: dict[Agent, object] = {}
        """The key of a message that no call has followed."""
        self._said: dict[object, Any] = {}
        self._unshown: dict[str, ToolCall] = {}

    def is_open(self, agent: Agent) -> bool:
        return agent in self._open

    def hear(self, agent: Agent, speaker: str | None, event: dict[str, Any]) -> None:
        if "data" in event:
            self._reply.say(event["data"], self._open.setdefault(agent, object()), speaker)
        elif "message" in event:
            self._message(agent, speaker, event["message"])
        elif "result" in event:
            result, last = event["result"], agent.messages[-1:]
            if result.stop_reason == "end_turn" and last and _is_answer(last[0]):
                result.message = last[0]  # a hook may have put a clean one in its place
            self.answer(speaker, result, self._answers.pop(agent, None))

    def answer(self, speaker: str | None, result: AgentResult, key: object = None) -> None:
        """It may be new, as when a hook wrote it, or repeat the last message, as a delegate's."""
        if result.stop_reason != "interrupt" and _is_answer(result.message):
            if key is None:
                key = self.say(speaker, text_of(result.message))
            self._said[key] = result

    def say(self, speaker: str | None, text: str) -> object:
        self._reply.end(text, key := object(), speaker)
        return key

    def show(self, call: ToolCall) -> None:
        """A call is shown once the hooks have had their say, so an approver sees what will run."""
        if self._unshown.pop(call.id, None):
            self._reply.call(call)

    def close(self) -> None:
        """Filters may change a message until the very end."""
        for key, said in self._said.items():
            message = said.message if isinstance(said, AgentResult) else said
            if not _is_offloaded(message):
                self._reply.revise(text_of(message), key)
        for call in self._unshown.values():
            self._reply.call(call)

    def _message(self, agent: Agent, speaker: str | None, message: Any) -> None:
        if message["role"] == "assistant":
            key = self._answers[agent] = self._open.pop(agent, object())
            self._said[key] = message
            self._reply.end(text_of(message), key, speaker)
        for block in message["content"]:
            if "toolUse" in block:
                self._answers.pop(agent, None)
                self._unshown[block["toolUse"]["toolUseId"]] = call_of(block["toolUse"])
            elif "toolResult" in block:
                if call := self._unshown.get(block["toolResult"]["toolUseId"]):
                    self.show(call)
                self._reply.result(*result_of(block["toolResult"]))


def output_of(result: AgentResult) -> Any:
    if result.structured_output is not None:
        return result.structured_output
    return text_of(result.message) if _is_answer(result.message) else None


def text_of(message: Any) -> str:
    blocks = (b.get("citationsContent", {}).get("content", [b]) for b in message["content"])
    return "".join(part.get("text", "") for parts in blocks for part in parts)


def call_of(use: Any) -> ToolCall:
    return as_call(use["toolUseId"], use["name"], use["input"])


def result_of(result: Any) -> tuple[str, str]:
    parts = [part.get("text", part.get("json", f"[{min(part)}]")) for part in result["content"]]
    return result["toolUseId"], "\n".join(map(result_text, parts))


def _is_answer(message: Any) -> bool:
    has_calls = any("toolUse" in block for block in message["content"])
    return message["role"] == "assistant" and not has_calls and not _is_offloaded(message)


def _is_offloaded(message: Any) -> bool:
    """A context manager has shortened it for the model, not for the user."""
    return any("offloaded" in block for block in message["content"])
