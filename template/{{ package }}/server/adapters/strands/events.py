"""Tells the reply what the top agent, or each member of a team, says and calls."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import uuid4

from strands import Agent
from strands.agent import AgentResult

from ...core.events import ToolCall
from ..reply import Reply
from .messages import call_of, last_exchange, result_of, text_of, uses_in


class Events:
    def __init__(self, reply: Reply) -> None:
        self.is_filtered = False
        self.keys: dict[str, str] = {}
        """Of messages in the reply, by each name that the history may know them by."""
        self.latest: dict[int, AgentResult] = {}
        """By `id`, the answer of each agent, node or team that has finished."""
        self.written: dict[Agent, str] = {}
        """The latest text of each agent's model, before any guardrail, hook or middleware."""
        self._reply = reply
        self._open: dict[Agent, tuple[str, list[str]]] = {}
        """The key of the message that is streaming, and its pieces."""
        self._answers: dict[Agent, str] = {}
        """The key of a message that no call has followed."""
        self._said: dict[str, Any] = {}
        self._unshown: dict[str, ToolCall] = {}
        self._uses: dict[Agent, list[Any]] = {}
        """Its calls as its events had them, which a subclass may have filtered."""
        self._rewritten: dict[str, str] = {}
        """What is left of a text in the history, where a filter changed only its events."""
        self._shown: set[str] = set()
        """Calls and results. Ids may repeat, so only what differs from all of these is revised."""

    def is_open(self, agent: Agent) -> bool:
        return agent in self._open

    def resume(self, keys: dict[str, str], speakers: Iterable[Agent]) -> None:
        """Takes up what a pause withheld. It stands unless the history changes from here on."""
        self.keys, withheld = dict(keys), self._reply.messages()
        for message in (each for agent in speakers for each in last_exchange(agent.messages)):
            if (key := self._key(message)) in withheld:
                self._rewritten[text_of(message)] = withheld[key]
            self._shown.update(repr(_told(block)) for block in message["content"])

    def hear(self, agent: Agent, speaker: str | None, event: Mapping[str, Any]) -> None:
        if "data" in event:
            if agent not in self._open:
                self._open[agent] = uuid4().hex, []
            key, pieces = self._open[agent]
            pieces.append(event["data"])
            self._reply.say(event["data"], key, speaker)
        elif "message" in event:
            self._message(agent, speaker, event["message"])
        elif "result" in event:
            result, heard = event["result"], self._answers.pop(agent, None)
            is_as_heard = heard is None or result.message == self._said[heard]
            self._review(agent)
            ended = self.is_filtered or result.stop_reason == "end_turn"
            if ended and is_as_heard and agent.messages and _is_answer(agent.messages[-1]):
                result.message = agent.messages[-1]  # a hook may have put a clean one in its place
            self.latest[id(agent)] = result
            self.answer(speaker, result, heard)

    def answer(self, speaker: str | None, result: AgentResult, key: str | None = None) -> None:
        """It may be new, as when a hook wrote it, or repeat the last message, as a delegate's."""
        if result.stop_reason != "interrupt" and _is_answer(result.message):
            self._said[key or self.say(speaker, text_of(result.message))] = result

    def say(self, speaker: str | None, text: str) -> str:
        self._reply.end(text, key := uuid4().hex, speaker)
        return key

    def show(self, call: ToolCall) -> None:
        """A call is shown once the hooks have had their say, so an approver sees what will run."""
        if self._unshown.pop(call.id, None):
            self._reply.call(call)
            self._shown.add(repr(call))

    def result(self, call_id: str, text: str) -> None:
        self._reply.result(call_id, text)
        self._shown.add(repr((call_id, text)))

    def output_of(self, result: AgentResult) -> Any:
        if result.structured_output is not None:
            return result.structured_output
        return self._left(result.message) if _is_answer(result.message) else None

    def close(self, speakers: Iterable[Agent]) -> None:
        """Filters may change a message until the very end."""
        for agent in speakers:
            self._review(agent)
        for key, said in self._said.items():
            message = said.message if isinstance(said, AgentResult) else said
            if self.is_filtered or not _is_offloaded(message):
                self._reply.revise(self._left(message), key)
        for key, _ in self._open.values() if self.is_filtered else ():
            self._reply.revise("", key)  # a hook has thrown it away
        for call in self._unshown.values():
            self._reply.call(call)

    def _message(self, agent: Agent, speaker: str | None, message: Any) -> None:
        if message["role"] == "assistant":
            key, pieces = self._open.pop(agent, (uuid4().hex, []))
            text, streamed = text_of(message), "".join(pieces)
            if written := self.written.pop(agent, ""):
                is_in_pieces = text == written and streamed and not streamed.endswith(text)
                self._rewritten[written] = streamed if is_in_pieces else text
            self._answers[agent], self._said[key] = key, message
            self.keys |= dict.fromkeys(_names(message), key)
            self._reply.end(text, key, speaker)
        for block in message["content"]:
            if "toolUse" in block:
                self._answers.pop(agent, None)
                self._uses.setdefault(agent, []).append(block)
                self._unshown[block["toolUse"]["toolUseId"]] = call_of(block["toolUse"])
            elif "toolResult" in block:
                if call := self._unshown.get(block["toolResult"]["toolUseId"]):
                    self.show(call)
                self._reply.result(*result_of(block["toolResult"]))
                self._revise(block)

    def _review(self, agent: Agent) -> None:
        """Takes this exchange from the history, where a filter may have replaced any part."""
        for block in self._uses.pop(agent, ()):
            self._revise(block)
        for message in last_exchange(agent.messages) if self.is_filtered else ():
            if (key := self._key(message)) and not isinstance(self._said.get(key), AgentResult):
                self._said[key] = message
            for block in message["content"]:
                self._revise(block)

    def _revise(self, block: Any) -> None:
        if self.is_filtered and (told := _told(block)) and repr(told) not in self._shown:
            if not isinstance(told, ToolCall):
                self._reply.revise_result(*told)
            elif told.id in self._reply.results():  # one that waits is shown as it will run
                self._reply.revise_call(told.id, told.arguments)

    def _key(self, message: Any) -> str | None:
        return next(filter(None, map(self.keys.get, _names(message))), None)

    def _left(self, message: Any) -> str:
        text = text_of(message)
        return self._rewritten.get(text, text) if self.is_filtered else text


def _told(block: Any) -> ToolCall | tuple[str, str] | None:
    if "toolUse" in block:
        return call_of(block["toolUse"])
    return result_of(block["toolResult"]) if "toolResult" in block else None


def _names(message: Any) -> list[str]:
    """A filter's copy of a message may lack its tracking id, but not the ids of its calls."""
    return [
        *filter(None, [message.get("tracking_id")]),
        *(u["toolUseId"] for u in uses_in(message)),
    ]


def _is_answer(message: Any) -> bool:
    return message["role"] == "assistant" and not (uses_in(message) or _is_offloaded(message))


def _is_offloaded(message: Any) -> bool:
    """A context manager has shortened it for the model, not for the user."""
    return any("offloaded" in block for block in message["content"])
