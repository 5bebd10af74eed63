"""One run of a tool's own code, or the record of it."""

import base64
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from ...core.events import ToolCall, Usage
from ...core.files import File
from ...core.memory import Item, Memory, Namespace
from .entries import Json, Recorded, digest
from .errors import MAY_HAVE_RUN, blocks_loop, not_kept
from .values import is_whole, pack, pack_error, unpack, unpack_error
from .writes import Watch, additions

if TYPE_CHECKING:
    from .log import StepLog

INSIDE: ContextVar["Take | None"] = ContextVar("take", default=None)


class Take:
    """Use it in an `async with`. If it `runs`, run the tool and set `result`. If not, give the
    framework `text` if there is any, or else `result`. A recorded exception is raised again.

    An outcome has one of `result`, `raised` and `text`, with `writes` and `effects`.
    """

    def __init__(
        self, log: "StepLog", kind: str, call: ToolCall, watches: Sequence[Watch], pauses: Any
    ) -> None:
        self.log, self.start = log, 0
        self.runs = True
        self.result: Any = None
        self.text: str | None = None
        self.is_error = True
        """Whether `text` is one."""
        self.asks: list[Any] | None = None
        """Set it to the JSON with which the tool pauses. If it is given, pause with that."""
        self.unkept: Literal["paused", "lost"] | None = None
        """Set it if the framework will enter the tool again anyway, or if a replay would lack
        something that it has done."""
        self.effects: list[Json] = []
        self.helpers: set[str] = set()
        """The names of the agents that have asked a model inside it."""
        self._kind, self._call, self._watches, self._pauses = kind, call, watches, pauses
        self._outer = outer if (outer := INSIDE.get()) and outer.log is log else None
        self._step = log.run.tool_calls.step(call.id)
        self._names: list[str] = []
        self._is_recorded = True
        self._beside: set[str] = set()
        """What others' saved writes have added since an earlier run of it began."""

    @property
    def outers(self) -> list["Take"]:
        """It, and the tools that it runs inside."""
        return [self, *(self._outer.outers if self._outer else ())]

    async def __aenter__(self) -> Self:
        log, call = self.log, self._call
        if (blocks := not log.entries.home.goes_on) and log.is_saved:
            repeats = [log.is_repeatable(each._call) for each in self.outers]
            if repeats[0] or not all(repeats[1:]):  # or one around it is never entered again
                return self
        parent, digested = self._outer.start if self._outer else None, digest(call.arguments)

        def likeness(other: Recorded) -> int:  # some providers' calls get a new id in each run
            return 2 * (bool(call.id) and other.id == call.id) + (other.digest == digested)

        found = log.order.claim(self._kind, call.tool, parent, likeness)
        if blocks and found and log.order.has_earlier_tool(found.start):  # for which it cannot wait
            raise log.fail(not_kept(call.tool))
        outcome = await self._replay(found) if found else None
        if not found or found.is_dropped:
            outcome = await self._begin(parent, digested, self._if_unsaved() if blocks else None)
        log.check()
        if outcome is None:
            INSIDE.set(self)
        else:
            self._give(outcome)
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not (self.runs and self.start):
            return
        INSIDE.set(self._outer)
        if isinstance(error, self._pauses):
            self.unkept = "paused"
        elif error and not isinstance(error, Exception):
            self._hand_up_effects()
            return  # it is cancelled. It stays among the running, so that its writes are noticed.
        # What the turn's own failure has made of a tool is not its outcome.
        if self._is_recorded and not self.log.failure:
            await self.log.order.reach()
            ending = {"raised": pack_error(error)} if error else {"result": pack(self.result)}
            await self._end(ending)

    def _if_unsaved(self) -> Json | None:
        """A tool that blocks the event loop runs before its start is saved. So an earlier run may
        have run it and left no record, unless the reply that asks for it is new."""
        log, call = self.log, self._call
        if not log.is_rerun or call.id in log.new_calls - log.old_calls:
            return None
        if call.id in log.old_calls or call.id in log.run.answers:
            return {"text": MAY_HAVE_RUN}
        raise log.fail(blocks_loop(call.tool))

    async def _begin(self, parent: int | None, digested: str, given: Json | None) -> Json | None:
        log, entries = self.log, self.log.entries
        await log.order.reach()
        log.check()
        with entries.lock:
            self.start, is_alone = entries.moment(), not log.running
            names = self._watch(is_alone)
            entries.add_step(
                kind=self._kind,
                name=self._call.tool,
                id=self._call.id,
                parent=parent,
                digest=digested,
                start=self.start,
                facts={"is_alone": is_alone, "watches": names},
            )
        await entries.saved()
        if given := given or log.outcome_for(self._call, self._step):
            self._redo(names, given)
            await self._end(given)
        return given

    def _watch(self, is_alone: bool, names: list[str] | None = None) -> list[str]:
        writes = self.log.writes
        if is_alone:
            writes.forget()
        self._names = names or writes.names(self._watches, self.start)
        writes.watch(self._names, self._watches)
        self.log.running.add(self)
        return self._names

    async def _replay(self, found: Recorded) -> Json | None:
        """None if the tool is to run."""
        log, order, unkept = self.log, self.log.order, found.outcome.get("unkept")
        # A failure that nothing has followed may be what the turn failed of.
        is_open = found.end is None or (
            "raised" in found.outcome and not order.has_later(found.end)
        )
        runs = unkept == "paused" or (is_open and log.is_repeatable(self._call))
        if unkept and not runs:
            raise log.fail(not_kept(found.name))
        if runs and found.end is not None:
            order.leave([found.end])
            found.end = None
        steps = [found] if runs else found.family()
        moments = sorted((at, step) for step in steps for at in step.moments)
        for step in steps:
            step.is_claimed = True
        try:
            for at, step in moments:
                await order.reach(at)
                if found.is_dropped:
                    log.running.discard(self)
                    return None
                if at == found.start:
                    self.start = at
                    with log.entries.lock:
                        self._watch(found.facts["is_alone"], found.facts["watches"])
                elif at == step.end and step.kind == "model":
                    self._account_for(step.outcome)
                elif at == step.end:
                    self._redo(step.facts.get("watches", ()), step.outcome)
                order.leave([at])
        finally:
            order.leave([at for at, _ in moments])
        if unkept:  # the steps after it wait for it, and have no need of a new record
            self._is_recorded = False
            log.running.discard(self)
        elif found.end is None and not (runs and found.children):
            await order.reach()  # or an earlier step's writes might undo its own
        if runs:
            self._beside = self._added_since(found)
            return None
        if self._step:
            self._step.replayed = True
        if found.end is None:
            await self._end(outcome := {"text": MAY_HAVE_RUN})
            return outcome
        log.running.discard(self)
        return found.outcome

    def _added_since(self, found: Recorded) -> set[str]:
        own = found.family()
        return {
            each
            for step in self.log.entries.steps.values()
            if step.end and step.end > found.start and step not in own
            for each in additions(step.facts.get("watches", ()), step.outcome.get("writes", ()))
        }

    async def _end(self, outcome: Json) -> None:
        log, entries = self.log, self.log.entries
        with entries.lock:
            is_kept = not self.unkept and is_whole(outcome)
            writes = log.writes.take(self._names) if is_kept else None
            if writes is None:
                self._hand_up_effects()
                at, outcome = None, {"unkept": self.unkept or "lost"}
            else:
                at, outcome = (
                    entries.moment(),
                    {"writes": writes, "effects": self.effects} | outcome,
                )
                if self._beside and self._beside & additions(self._names, writes):
                    outcome["doubled"] = True
                    log.doubled.add(self._call.tool)
            log.running.discard(self)
            entries.add(ends=self.start, at=at, outcome=outcome)
        if self._step:
            self._step.outcome = outcome | ({"asks": self.asks} if self.asks else {})
        await entries.saved()

    def _hand_up_effects(self) -> None:
        """It has no outcome to keep them in, but a tool around it may."""
        if self._outer:
            self._outer.effects += self.effects

    def _give(self, outcome: Json) -> None:
        self.runs, self.text = False, outcome.get("text")
        self.is_error, self.asks = outcome.get("is_error", True), outcome.get("asks")
        if outcome.get("doubled"):
            self.log.doubled.add(self._call.tool)
        if self._step:
            self._step.outcome = outcome
        if "raised" in outcome:
            raise unpack_error(outcome["raised"])
        try:
            self.result = unpack(outcome.get("result"))
        except Exception as error:  # its class has changed
            raise self.log.fail(not_kept(self._call.tool)) from error

    def _redo(self, names: Sequence[str], outcome: Json) -> None:
        context = self.log.context
        try:
            with self.log.entries.lock:
                self.log.writes.redo(names, outcome.get("writes", ()))
            for effect in outcome.get("effects", ()):
                if file := effect.get("attach"):
                    context._attach(File(**file | {"data": base64.b64decode(file["data"])}))
                elif item := effect.get("put"):
                    context.memory.put(**item | {"namespace": tuple(item["namespace"])})
                else:
                    context.memory.delete(effect["delete"])
        except Exception as error:
            raise self.log.fail(not_kept(self._call.tool)) from error

    def _account_for(self, reply: Json) -> None:
        """A model call inside it, which is not entered again."""
        calls = self.log.run.model_calls
        calls.made += 1
        calls.usage.add(Usage(**reply["usage"]))
        calls.window.call_ids.update(reply["ids"])
        calls.window.turns[-1].reasoning.update(reply["reasoning"])


def note_file(file: File) -> None:
    data = base64.b64encode(file.data).decode()
    fields = {"name": file.name, "media_type": file.media_type, "charset": file.charset}
    _note({"attach": fields | {"data": data}})


def _note(effect: Json) -> None:
    """Code outside tools runs again, and needs no record."""
    if take := INSIDE.get():
        take.effects.append(effect)


@dataclass
class NotingMemory:
    own: Memory

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    def put(
        self, text: str, *, value: Any = None, namespace: Namespace = (), key: str | None = None
    ) -> Item:
        item = self.own.put(text, value=value, namespace=namespace, key=key)
        fields = {"text": item.text, "namespace": item.namespace, "key": item.key}
        _note({"put": fields | {"value": unpack(pack(item.value))}})
        return item

    def delete(self, item_id: str) -> bool:
        if was_there := self.own.delete(item_id):
            _note({"delete": item_id})
        return was_there
