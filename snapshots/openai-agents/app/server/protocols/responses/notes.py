"""Calls that a client replays and no session has. The agent's framework holds them as a note.

The model gets those that the client ran as calls with their results. Any other stays in the note,
so that no client can forge a result of the agent's own tools.
"""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, cast

from ...providers.calls import ModelCall
from ...providers.contract import Wire
from ...providers.exchange import Exchange
from ...providers.refusals import classify
from ...sessions.views import HeldSession
from ...turns.values import Feature, Prepared
from ...window.history import distinct
from ...window.messages import Block, Json, Message, as_object

STEPS = "[You have already taken these steps for the message above. Do not repeat them.]"
OTHER_CAUSES = ("overflow", "cache", "blocked")


class Step(NamedTuple):
    shown: Json
    call_id: str = ""
    """Only of a function call that has its output."""


def note(steps: Sequence[Step]) -> str:
    """It is JSON, so no result can pass for the user."""
    return "\n".join([STEPS, *(json.dumps(step.shown, ensure_ascii=False) for step in steps)])


class AsCalls(Feature):
    def __init__(self, notes: Sequence[Sequence[Step]]) -> None:
        self._notes = notes

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        tools = {tool.name for tool in prepared.request.client_tools}
        notes: dict[str, list[Step]] = {}
        for steps in self._notes:
            own = [s if s.shown.get("tool") in tools else Step(s.shown) for s in steps]
            notes |= {note(steps): own} if any(step.call_id for step in own) else {}
        return replace(prepared, exchange=partial(Unfolding, notes)) if notes else prepared


class Unfolding(Exchange):
    def __init__(
        self, notes: dict[str, list[Step]], call: ModelCall, wire: Wire, *rest: Any, **named: Any
    ) -> None:
        self._notes = notes
        super().__init__(call, cast(Wire, Writer(wire, self._notes)), *rest, **named)

    def end(self) -> bytes | float:
        is_refused = self.status == 400 and self._notes  # a model may want reasoning with a call
        if is_refused and classify(400, self._unread.decode(errors="replace")) not in OTHER_CAUSES:
            self._notes.clear()
            return 0
        return super().end()


class Writer:
    """A wire that writes each note as the steps that it stands for."""

    def __init__(self, wire: Wire, notes: Mapping[str, list[Step]]) -> None:
        self._wire, self._notes = wire, notes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wire, name)

    def write(self, body: Json, messages: list[Message]) -> Json:
        taken = {block.id for message in messages for block in message.blocks}
        written = []
        for message in messages:
            if message.role != "user" or not any(map(self._note_in, message.blocks)):
                written.append(message)
                continue
            blocks = (each for block in message.blocks for each in self._unfold(block, taken))
            for by_agent, run in groupby(blocks, lambda each: each[0]):
                written.append(Message("assistant" if by_agent else "user", [b for _, b in run]))
        return self._wire.write(body, written)

    def _note_in(self, block: Block) -> str:
        found = (text for text in self._notes if block.kind == "text" and text in block.text)
        return min(found, key=lambda text: (block.text.find(text), -len(text)), default="")

    def _unfold(self, block: Block, taken: set[str]) -> Iterator[tuple[bool, Block]]:
        """Each with whether it is the agent's."""
        while text := self._note_in(block):
            before, _, after = (each.strip() for each in block.text.partition(text))
            steps, block = self._notes[text], self._wire.part(after)
            others = [step for step in steps if not step.call_id]
            said = "\n\n".join(filter(None, [before, note(others) if others else ""]))
            yield from [(False, self._wire.part(said))] * bool(said)
            for shown, name in (step for step in steps if step.call_id):
                is_valid = name.isascii() and len(name) <= 40 and self._wire.call_id.fullmatch(name)
                name = name if is_valid else f"call_{zlib.crc32(name.encode()):08x}"
                name, tool, given = distinct(name, taken), shown["tool"], shown["arguments"]
                arguments = json.dumps(
                    given if isinstance(given, dict) else as_object(str(given)) or {}
                )
                yield True, Block("call", arguments, {}, name, tool)
                yield False, Block("result", shown["result"], {}, name, tool)
        if block.kind != "text" or block.text:
            yield False, block
