"""Records a model's reply as the provider sent it, and plays it through the same `Exchange`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from ...core.events import ToolCall, Usage
from ...core.steps import Response
from ...providers.calls import ModelCalls
from ...providers.contract import Wire
from ...providers.exchange import Exchange, acts, consents, streams
from ...window.cuts import Cut
from .entries import Json, Recorded, digest
from .errors import CutOffError
from .tools import INSIDE
from .waiting import blocking

if TYPE_CHECKING:
    from .log import StepLog

CUTS = TypeAdapter(dict[str, Cut])
FAILURE_PATIENCE = 1
"""Seconds. A call that failed is made again, unless the steps after it turn out to need that."""
HOSTED = "provider_tools"
"""The name of a step for the tools that a provider runs itself, within a model call."""


class Tape:
    """Stands before a model call's exchange. The transport calls `wait` around each attempt."""

    def __init__(self, log: "StepLog", exchange: Exchange, wire: Wire, url: str, body: Json):
        self.call = exchange.call
        self._log, self._exchange, self._calls = log, exchange, exchange.call.calls
        self._parent = parent.start if (parent := INSIDE.get()) and parent.log is log else None
        # Instructions often hold the time, and parallel agents' words may come in any order.
        system, others = list[str](), list[tuple[str, ...]]()
        for message in wire.read(body):
            for block in message.blocks:
                if message.role == "system":
                    system.append(block.text)
                elif block.kind in ("text", "call", "result"):
                    others.append((message.role, block.tool, block.text))
        self._digest = digest([type(wire).__name__, streams(url, body), sorted(others)])
        names = ("system", "instructions", "systemInstruction")
        self._system = digest([system, *map(body.get, names)])
        self._acts = bool(consents(body)) or (
            acts(body) and not log.is_repeatable(ToolCall("", HOSTED, {}))
        )
        self._hosted: int | None = None
        self._asks_for: list[str] = []
        self._recorded: Recorded | None = None
        self._attempts = 0
        self._spoke_at = 0
        self._has_ended, self._was_refused = False, True
        self._raw = bytearray()
        self.call.known_ids, self.call.step.replayed = (), False

    @property
    def status(self) -> int:
        return self._exchange.status

    def block(self) -> None:
        blocking(self.wait())

    async def wait(self) -> None:
        order, recorded = self._log.order, self._recorded
        if not self._attempts:
            await self._begin()
        elif not recorded:
            await self._log.entries.saved()
            if self._asks_for and self._log.entries.home.goes_on:
                self._log.new_calls.update(self._asks_for)
        elif self._has_ended and recorded.kind == "model":
            await order.reach(recorded.end)
            order.leave(recorded.moments)

    def attempt(self) -> bytes | Response:
        self._attempts += 1
        body = self._exchange.attempt()
        if not self._recorded:
            return body
        reply = self._recorded.outcome
        return Response(reply["type"], reply["body"].encode("latin-1"))

    def open(self, status: int, headers: Mapping[str, str]) -> None:
        self._raw, self._type = bytearray(), headers.get("content-type", "")
        self._was_refused &= status != 200
        self._exchange.open(self._recorded.outcome["status"] if self._recorded else status, headers)

    def feed(self, chunk: bytes) -> bytes:
        self._raw += chunk
        if (ready := self._exchange.feed(chunk)) and not self._spoke_at:
            self._spoke_at = self._log.entries.moment()
        return ready

    def end(self) -> bytes | float:
        calls, window, earlier = self._calls, self._calls.window, self.call.answer
        usage, summarised, kept = asdict(calls.usage), window.summarised, {*_reasoning(calls)}
        rest = self._exchange.end()
        self._has_ended = isinstance(rest, bytes)
        if self._recorded:
            _restore(calls, self._recorded.outcome)
        elif not isinstance(rest, bytes):
            if window.summarised != summarised:
                spent = {name: count - usage[name] for name, count in vars(calls.usage).items()}
                summary = {"summary": window.summary, "summarised": window.summarised}
                self._log.entries.add(aside=summary | {"usage": spent})
        elif not (answer := self.call.answer) or answer is earlier:
            self._save("failure", rest)
            if self._hosted and self._was_refused:
                self._log.entries.add(dropped=[self._hosted])
        else:
            self._asks_for = [call.id for call in answer.calls.values() if call.id]
            self._save(
                "model",
                bytes(self._raw),
                ids=self._asks_for,
                usage=asdict(answer.usage),
                reasoning={k: v for k, v in _reasoning(calls).items() if k not in kept},
                **(self._remedies() if self._attempts > 1 else {}),
            )
        return rest

    async def _begin(self) -> None:
        log, step = self._log, self.call.step
        may_have_acted = False
        while hosted := log.order.claim("hosted", HOSTED, self._parent, self._likeness):
            log.order.leave(hosted.moments)
            may_have_acted = self._acts
        if found := log.order.claim("model", step.name, self._parent, self._likeness):
            await log.order.reach(found.start)
            log.order.leave([found.start])
            self.call.known_ids = found.outcome["ids"]
            log.old_calls.update(found.outcome["ids"])
        else:
            failure = log.order.claim("failure", step.name, self._parent, self._likeness)
            may_matter = failure and log.order.has_later(failure.start)
            if may_have_acted:
                raise log.fail(CutOffError(HOSTED))
            if not await log.order.reach(give_up=FAILURE_PATIENCE if may_matter else None):
                found = failure
            elif self._acts:
                self._hosted = self._note("hosted", HOSTED, {})
                await log.entries.saved()
        log.check()
        self._recorded, step.replayed = found, bool(found)

    def _likeness(self, other: Recorded) -> int:
        if other.digest != self._digest:
            return 0
        has_same_instructions: bool = other.facts["system"] == self._system
        return 1 + 2 * has_same_instructions + (other.id == self.call.step.id)

    def _remedies(self) -> Json:
        """What the attempts before the last have taught."""
        window = self._calls.window
        return {
            "cuts": CUTS.dump_python(window.cuts, mode="json"),
            "after_cut": [turn.after_cut for turn in window.turns],
            "warnings": sorted(self._calls.warnings),
        }

    def _save(self, kind: str, body: bytes, **more: Any) -> None:
        reply = {"status": self.status, "type": self._type, "body": body.decode("latin-1")}
        self._note(kind, self.call.step.name, reply | more)

    def _note(self, kind: str, name: str, outcome: Json) -> int:
        entries = self._log.entries
        with entries.lock:
            start = self._spoke_at or entries.moment()
            entries.add_step(
                kind=kind,
                name=name,
                id=self.call.step.id,
                parent=self._parent,
                digest=self._digest,
                facts={"system": self._system},
                start=start,
                end=entries.moment(),
                outcome=outcome,
            )
        return start


def restore_summary(calls: ModelCalls, aside: Json) -> None:
    calls.window.summary, calls.window.summarised = aside["summary"], aside["summarised"]
    calls.window.note_cut()
    calls.usage.add(Usage(**aside["usage"]))


def _restore(calls: ModelCalls, outcome: Json) -> None:
    if "cuts" in outcome:
        calls.window.cuts = CUTS.validate_python(outcome["cuts"])
        calls.warnings.update(outcome["warnings"])
        for turn, is_after in zip(calls.window.turns, outcome["after_cut"], strict=False):
            turn.after_cut = is_after


def _reasoning(calls: ModelCalls) -> dict[str, str]:
    return calls.window.turns[-1].reasoning
