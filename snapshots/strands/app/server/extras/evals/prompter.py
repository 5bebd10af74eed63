"""Gives one turn its recorded replies and results, and notes each step that it takes."""

import json
from collections.abc import Collection
from dataclasses import replace
from threading import RLock
from typing import Any, Literal

from ...adapters.contract import ExternalTool
from ...core.errors import ApiError
from ...core.events import ToolCall
from ...core.steps import Response, Step
from ...providers import readable
from ...providers.masking import without_files
from ...turns.values import Prepared
from .case import Call, CaseTurn, Json, ModelStep, OutsideTool, ToolStep, all_steps
from .likeness import Likeness
from .privacy import without
from .replies import Replies
from .steps import model_step, nested, outcome_of, sealed, tool_step
from .unsaved import UnsavedLog

Tools = Collection[str] | Literal["all"]
UNHELD = "Error: this call was not run, and no result for it is recorded."
NO_REPLY = "The case holds no reply for a call to the model."
Recorded = ModelStep | ToolStep


class Prompter(UnsavedLog):
    """With no `replies`, the real model is asked."""

    def __init__(
        self,
        prepared: Prepared,
        turn: CaseTurn,
        replies: Replies | None,
        run_tools: Tools,
        likeness: Likeness,
        names: dict[str, str],
    ) -> None:
        super().__init__(prepared)
        self.unheld: list[Call] = []
        self._recorded, self._replies, self._run_tools = turn.steps, replies, run_tools
        self._likeness, self._names, self._files = likeness, names, prepared.attachments.media
        self._lock = RLock()
        self._steps: dict[str, Step] = {}
        self._asked: dict[str, ModelStep] = {}
        self._claims: dict[str, Recorded] = {}
        self._answered: set[str] = set()

    def before_step(self, step: Step) -> None:
        super().before_step(step)
        with self._lock:
            self._steps[step.id] = step

    def answer(self, step: Step) -> Response | None:
        with self._lock:
            if step.kind == "tool":
                step.request = json.loads(json.dumps(step.request, default=str))
                self._claim_tool(step)
                return None
            request = without_files(step.request, self._files) if self._files else step.request
            asked = model_step(step.name, step.is_helper, step.url, request, None)
            self._asked[step.id] = asked = self._nameless(asked)
            if not self._replies:
                return None
            if not (found := self._claims.get(step.id) or self._claim_reply(step, asked)):
                self.fail(ApiError("turn_failed", NO_REPLY))
            held = found if isinstance(found, ModelStep) else ModelStep(says=NO_REPLY)
            return self._replies.to(step, held)

    def after_step(self, step: Step) -> None:
        """A step keeps the real model's reply only if some hook has this method."""

    def is_repeatable(self, call: ToolCall) -> bool:
        """A tool that cannot be answered, since it blocks the loop, runs only if it may."""
        return self._run_tools == "all" or call.tool in self._run_tools

    def outcome_for(self, call: ToolCall, step: Step | None = None) -> Json | None:
        if self.is_repeatable(call):
            return None
        with self._lock:
            if step and isinstance(found := self._claims.get(step.id), ToolStep):
                self._answered.add(step.id)
                return with_names(self._names, outcome_of(found))
            self.unheld.append(self._nameless(Call(tool=call.tool, arguments=call.arguments)))
            return {"text": UNHELD}

    def played(self) -> tuple[list[Recorded], list[tuple[Recorded | None, Recorded | None]]]:
        """The steps, and each beside the case's. One of a pair is None if only the other is."""
        with self._lock:
            steps = [step for step in self._steps.values() if step.request is not None]
            made = {step.id: self._as_played(step) for step in steps}
        pairs: list[Any] = [(self._claims.get(name), step) for name, step in made.items()]
        inside = (each for name in self._answered for each in all_steps([self._claims[name]]))
        done = {id(step) for step in (*self._claims.values(), *inside)}
        pairs += [(step, None) for step in all_steps(self._recorded) if id(step) not in done]
        return nested((step.id, step.parent, made[step.id]) for step in steps), pairs

    def schema_of(self, tool: str) -> Json | None:
        """Also of a helper's tool, which no model may have been offered in this turn."""
        return self._agent.adapter.parameters(tool)

    def model_calls(self) -> list[Step]:
        with self._lock:
            return [step for step in self._steps.values() if step.kind == "model"]

    def _as_played(self, step: Step) -> Recorded:
        found = self._claims.get(step.id)
        if step.kind == "tool":
            text = step.reply if isinstance(step.reply, str) else None
            played = self._nameless(tool_step(step.name, step.request, text, step.outcome))
            if step.id in self._answered and isinstance(found, ToolStep):
                return found.model_copy(update={"arguments": played.arguments}, deep=True)
            sealed(played)
            return played  # type: ignore[no-any-return]
        if not (isinstance(found, ModelStep) or self._replies) and isinstance(step.reply, Response):
            wire, framing = readable.format_of(step.url, step.request)
            reply = readable.reply(wire, readable.events(framing, step.reply.body))
            found = self._nameless(model_step("", False, step.url, step.request, reply))
        said = {"says": found.says, "calls": found.calls} if isinstance(found, ModelStep) else {}
        return self._asked[step.id].model_copy(update=said)

    def _free(self, step: Step) -> list[Recorded]:
        """Those that it may be, the likelier first. A tool's own are for what runs inside it."""
        parent, taken = self._claims.get(step.parent), set(map(id, self._claims.values()))
        near = [*(all_steps(parent.steps) if isinstance(parent, ToolStep) else ()), *self._recorded]
        return [each for each in near if id(each) not in taken]

    def _claim_reply(self, step: Step, asked: ModelStep) -> ModelStep | None:
        def likeness(other: ModelStep) -> tuple[bool, ...]:
            same, sent, old = self._likeness.same_messages, asked.sent or [], other.sent or []
            return other.agent == step.name, same(old, sent), same(old[-1:], sent[-1:])

        free = [each for each in self._free(step) if isinstance(each, ModelStep)]
        # A summary that is new must not take the agent's reply.
        fitting = [it for it in free if it.helper == step.is_helper or it.agent == step.name]
        if found := max(fitting, key=likeness, default=None):
            self._claims[step.id] = found
        return found

    def _claim_tool(self, step: Step) -> None:
        """A real model may ask twice, or for something else, which another result would not fit."""
        arguments, live = without(self._names, step.request), not self._replies
        among = [*self._free(step), *(all_steps(self._recorded) if live else ())]
        named = [each for each in among if isinstance(each, ToolStep) and each.tool == step.name]
        same = self._likeness.same
        fitting = [it for it in named if it.arguments is None or same(it.arguments, arguments)]
        if found := fitting or ([] if live else named):
            self._claims[step.id] = found[0]

    def _nameless(self, part: Any) -> Any:
        return type(part).model_validate(without(self._names, part.model_dump(mode="json")))


def with_names(names: dict[str, str], data: Json) -> Json:
    """The agent may look for what is stored under the name of the user who is played."""
    return dict(without({stand_in: name for name, stand_in in names.items()}, data, is_data=True))


def with_outside_tools(prepared: Prepared, tools: list[OutsideTool]) -> Prepared:
    """The MCP servers' tools, as they were listed when the case was saved."""

    async def unreachable(arguments: Json) -> str:
        return UNHELD

    there = {tool.name for tool in prepared.tools}
    added = [
        ExternalTool(it.name, it.description, it.parameters, unreachable, it.needs_approval)
        for it in tools
        if not (it.in_client or it.name in there)
    ]
    return replace(prepared, tools=[*prepared.tools, *added])
