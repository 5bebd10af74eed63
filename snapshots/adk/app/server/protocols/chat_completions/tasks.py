"""Answers a request for a title, tags and the like with the bare model.

Only the agent knows its model's address and credentials. So a turn that saves nothing is begun,
its first model call asks the task instead, and the turn is stopped there.
"""

import secrets
from dataclasses import replace
from functools import partial

from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Prompt, Recorded, Text
from ...providers.bare import bare_request
from ...providers.calls import ModelCall
from ...providers.contract import Wire
from ...providers.exchange import Exchange
from ...sessions.formats import Record
from ...sessions.views import HeldSession
from ...turns.scheduler import Scheduler
from ...turns.values import Feature, Prepared, TurnRequest
from ...window.messages import Json
from . import messages
from .schemas import CreateCompletion


class AnsweredError(ApiError):
    def __init__(self, record: Record) -> None:
        super().__init__("task_answered", "The bare model has answered a task.", 200)
        self.record = record


class Asking(Exchange):
    def __init__(
        self, text: str, call: ModelCall, wire: Wire, url: str, body: Json, retries: bool
    ) -> None:
        super().__init__(call, wire, url, bare_request(wire, body, text), retries)

    def end(self) -> bytes | float:
        rest, calls = super().end(), self._calls
        if isinstance(rest, bytes) and self.status == 200:
            events: list[Recorded] = [Text("".join(self._answer.said))]
            record = Record(events=events, usage=calls.usage, finish_reason=calls.finish)
            calls.refusal = AnsweredError(record)
            calls.stop(calls.refusal)
        return rest


class Task(Feature):
    def __init__(self, text: str) -> None:
        self._text = text

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        return replace(prepared, exchange=partial(Asking, self._text))


async def answer(
    turns: Scheduler, caller: Caller, request_id: str, body: CreateCompletion, agent: str | None
) -> Record:
    *history, new = messages.moves(body.messages)
    pieces = (messages.instructions(body), messages.quoted(history), new.as_history().content)
    text = "\n\n".join(filter(None, pieces))
    ask = TurnRequest(Prompt.of(text), save=False, features=[Task(text)], agent=agent)
    turn = turns.start(caller, secrets.token_hex(12), request_id, ask)
    try:
        return await turn.result()  # the agent has answered without a model call that we read
    except AnsweredError as answered:
        return answered.record
