"""What a workflow yields, as the turn's reply and output."""

from typing import Any

from agent_framework import (
    AgentExecutor,
    AgentExecutorResponse,
    AgentResponse,
    AgentResponseUpdate,
    Content,
    Message,
    Workflow,
    WorkflowEvent,
)
from pydantic_core import to_jsonable_python

from ..reply import Reply
from ..tool_calls import result_text
from .events import Events, texts
from .executors import is_a
from .members import Members


class Outputs:
    def __init__(self, reply: Reply, members: Members, workflow: Workflow) -> None:
        self._reply, self._members, self._workflow = reply, members, workflow
        self._events: dict[str, Events] = {}
        self._output: Any = None
        self._answerer: str | None = None
        """The member whose last answer is the output, if it is a member's."""

    def take(self, event: WorkflowEvent[Any]) -> WorkflowEvent[Any] | None:
        """Returns what the conversation keeps of the event."""
        name, data = event.executor_id or "", event.data
        if event.type == "executor_completed" and name in self._events:
            self._events.pop(name).pause()
        if event.type not in ("output", "intermediate"):
            return None
        answerer, output = name, None
        is_agent = isinstance(self._workflow.executors[name], AgentExecutor)
        if not (is_agent and name in self._members.speaking):
            if self._is_notice(name, data) and (spoken := self._spoken()):
                self._answerer = spoken[-1].author_name
                kept = [] if self._workflow.get_intermediate_executors() else spoken
                return WorkflowEvent("output", executor_id=name, data=kept)
            answerer, output = "", self._say(name, data)
        if event.type == "output":
            self._answerer, self._output = answerer, output
        return event

    def final(self) -> Any:
        for name, agent_run in reversed(self._members.finished):
            if name == self._answerer:
                return agent_run.text if (output := agent_run.output) is None else output
        return self._output

    def _spoken(self) -> list[Message]:
        return [
            Message("assistant", [agent_run.text], author_name=name)
            for name, agent_run in self._members.finished
            if name in self._members.speaking and agent_run.text
        ]

    def _is_notice(self, name: str, data: Any) -> bool:
        """A group chat yields only that it has ended. Its answer is what its members said."""
        chat: Any = self._workflow.executors[name]
        return (
            is_a(chat, "BaseGroupChatOrchestrator")
            and isinstance(data, AgentResponseUpdate)
            and data.text in (chat.TERMINATION_CONDITION_MET_MESSAGE, chat.MAX_ROUNDS_MET_MESSAGE)
        )

    def _say(self, name: str, data: Any) -> Any:
        events = self._events.setdefault(name, Events(self._reply, name))
        if isinstance(data, AgentResponseUpdate):
            events.hear(data, self)
            return events.last
        if isinstance(data, AgentExecutorResponse):
            data = data.agent_response
        if isinstance(data, AgentResponse):
            data = data.messages if data.text else data.value or data.messages
        items = data if isinstance(data, list) else [data]
        if items and all(isinstance(item, Message) for item in items):
            said = {message.text for message in self._spoken()}
            self._add(events, "\n\n".join(text for text in texts(items) if text not in said))
            return "\n\n".join(texts(items) or [item.text for item in items[-1:]])
        if isinstance(data, Content):
            data = data.text if data.type == "text" else data.to_dict()
        self._add(events, result_text(to_jsonable_python(data, fallback=str)))
        return data

    def _add(self, events: Events, text: str) -> None:
        events.say(f"\n\n{text}" if text and events.last else text)
