"""Plays cases through the owner's application, with its sessions in memory."""

import base64
import os
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Self

from ...adapters.contract import ExternalTool
from ...core import process
from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Answers, Decision, Prompt, Usage
from ...core.owner import PACKAGE
from ...core.settings import Settings
from ...core.steps import Step
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.views import HeldSession
from ...turns.policies.budget import Budget
from ...turns.policies.hooks import Hooks
from ...turns.reading import Reader
from ...turns.recordings.log import bridge_to
from ...turns.values import Feature, Prepared, TurnRequest
from ...web.server import Server
from .case import Call, Case, CaseTurn, Json, ModelStep, OutsideTool
from .likeness import Likeness
from .privacy import SESSION, USER, without
from .prompter import Prompter, Recorded, Tools, with_names, with_outside_tools
from .replies import Replies
from .steps import waits_for
from .unsaved import outside_tools

LEFT_OUT = ("console", "jobs", "jwt", "telemetry")
"""The extras that change nothing that the model sees, and would only act on the outside."""
NO_TRACES = {
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
NOT_PLAYED = "A replay answers only the model calls that the server sees as steps."


@dataclass
class PlayedTurn:
    steps: list[Recorded] = field(default_factory=list)
    pairs: list[tuple[Recorded | None, Recorded | None]] = field(default_factory=list)
    """Each of the case's steps with the one that was played. Either may be missing."""
    unheld: list[Call] = field(default_factory=list)
    """Those that were neither answered from the case nor run."""
    text: str = ""
    output: Any = None
    """Structured, or else the text. None if it paused or failed."""
    waits_for: list[str] = field(default_factory=list)
    outside_tools: list[OutsideTool] = field(default_factory=list)
    forbidden: dict[str, Json] = field(default_factory=dict)
    """The schemas of the tools in `never_calls` that the agent is known to have."""
    usage: Usage = field(default_factory=Usage)
    model_calls: list[Step] = field(default_factory=list)
    """Each with its `model`, `url` and `usage`."""
    seconds: float = 0
    error: ApiError | None = None
    is_providers_error: bool = False

    @property
    def requests(self) -> list[ModelStep]:
        return [step for _, step in self.pairs if isinstance(step, ModelStep)]

    @property
    def calls(self) -> list[Call]:
        """All that the models asked for, also those that paused or were denied."""
        return [call for step in self.requests for call in step.calls]


@dataclass
class _Joining(Feature):
    """Comes after the server's features, so it has the last word on a turn that is played."""

    joins: dict[str, Callable[[Prepared], Prepared]] = field(default_factory=dict)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        if not (join := self.joins.get(session.key.session_id)):  # its tools would run
            raise ApiError("turn_failed", "Only a case's turns run while cases are played.")
        return join(prepared)


class Player:
    """One for a process, before the owner's main.py is imported. Cases may play at the same time.

    `offline` puts every provider out of reach. Without `mcp`, no MCP server is contacted.
    """

    server: Server

    def __init__(self, offline: bool = False, mcp: bool = True) -> None:
        self._offline, self._left_out = offline, (*LEFT_OUT, *(() if mcp else ("mcp",)))
        self._joining, self._stack = _Joining(), AsyncExitStack()

    async def __aenter__(self) -> Self:
        if self._offline:
            from ....demo.conversation import RefusalError
            from ....demo.offline import go_offline

            async def refuse(question: Any) -> Any:
                raise RefusalError(400, NOT_PLAYED)

            os.environ.update(NO_TRACES)
            go_offline(refuse)
        import_module(".server.cli.workers", PACKAGE).run_packages()
        vars(import_module(".server.application", PACKAGE))["store_maker"] = lambda _: _in_memory
        app = import_module(".main", PACKAGE).app
        self.server = server = app.state.server
        server.features[:] = [*filter(self._is_needed, server.features), self._joining]
        for hooks in server.features:
            if isinstance(hooks, Hooks):
                hooks._after = None
        server.authenticate = server.authenticate or _nobody  # so that it needs no keys
        await self._stack.enter_async_context(server.serving())
        bridge_to(server.agent.adapter.framework)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def play(
        self,
        case: Case,
        live_model: bool = False,
        run_tools: Tools = (),
        features: Sequence[Feature] = (),
    ) -> list[PlayedTurn]:
        """It ends with the first turn that fails. `features` join each turn."""
        play = _Play(self.server, case, None if live_model else Replies(), run_tools)
        self._joining.joins[play.session] = play.join
        played: list[PlayedTurn] = []
        try:
            for turn in case.turns:
                played.append(await play.turn(turn, features))
                if played[-1].error:
                    break
        finally:
            del self._joining.joins[play.session]
        return played

    def _is_needed(self, feature: Feature) -> bool:
        return _extra(feature) not in self._left_out and not isinstance(feature, Budget)


class _Play:
    """One conversation, of a user who has no other."""

    def __init__(self, server: Server, case: Case, replies: Replies | None, tools: Tools) -> None:
        self._server, self._case, self._replies, self._run_tools = server, case, replies, tools
        user, self.session = f"user-{secrets.token_hex(6)}", f"case-{secrets.token_hex(6)}"
        self._caller = Caller(user, roles=frozenset(case.roles))
        self._names = {user: USER, self.session: SESSION}
        self._likeness = Likeness.of(case)
        self._outside: list[OutsideTool] = []
        self._last, self._turn = Record(), case.turns[0]
        self._prompter: Prompter | None = None

    def join(self, prepared: Prepared) -> Prepared:
        has_mcp = any(_extra(feature) == "mcp" for feature in self._server.features)
        prepared = prepared if has_mcp else with_outside_tools(prepared, self._outside)
        self._prompter = Prompter(
            prepared, self._turn, self._replies, self._run_tools, self._likeness, self._names
        )
        return replace(prepared, features=[self._prompter, *prepared.features])

    async def turn(self, turn: CaseTurn, features: Sequence[Feature]) -> PlayedTurn:
        played, began = PlayedTurn(), time.monotonic()
        self._turn, self._prompter = turn, None
        self._outside = self._outside if turn.outside_tools is None else turn.outside_tools
        try:
            with process.inside():
                request = replace(await self._request(turn), features=features)
                running = self._server.turns.start(self._caller, self.session, "case", request)
            played.usage = running.record.usage
            self._last = await running.result()
            reply = transcript.reply(self._last, self.session)
            played.text, played.output = without(self._names, [reply["result"], reply["output"]])
            played.waits_for = waits_for(self._last)
        except ApiError as error:
            played.error = error
        played.seconds = time.monotonic() - began
        self._add_steps(played)
        return played

    def _add_steps(self, played: PlayedTurn) -> None:
        if prompter := self._prompter:
            (played.steps, played.pairs), played.unheld = prompter.played(), prompter.unheld
            offered = outside_tools(prompter.run) if hasattr(prompter, "run") else []
            played.outside_tools = [OutsideTool(**tool) for tool in offered]
            for call in self._turn.expect.never_calls if self._turn.expect else ():
                if (schema := prompter.schema_of(call.tool)) is not None:
                    played.forbidden[call.tool] = schema
            played.model_calls = calls = prompter.model_calls()
            # An overflow or a filter is the provider's answer to what it was sent.
            is_outage = played.error and played.error.code in ("turn_failed", "provider_busy")
            played.is_providers_error = bool(is_outage and any(not it.reply for it in calls[-1:]))

    async def _request(self, turn: CaseTurn) -> TurnRequest:
        reader, files = Reader(self._server.features), []
        for file in turn.files:
            kind, data = file.media_type, file.base64 or ""
            if file.text is not None:
                kind = f"{kind or 'text/plain'}; charset=utf-8"
                data = base64.b64encode(file.text.encode()).decode()
            files.append(await reader.read(file.name, kind, data))
        said = (turn.prompt or "") if turn.input is None else turn.input
        in_client = [tool for tool in self._outside if tool.in_client]
        return TurnRequest(
            self._answers(turn) if turn.is_answer else Prompt.of(said, files),
            context=with_names(self._names, turn.context),
            instructions=turn.instructions,
            client_tools=[ExternalTool(it.name, it.description, it.parameters) for it in in_client],
            seed=() if self._last.turn else self._case.history,
            agent=self._case.agent,
        )

    def _answers(self, turn: CaseTurn) -> Answers:
        waiting, decisions = transcript.approvals(self._last), {}
        for said in turn.approvals:
            if not (asked := next((it for it in waiting if it["tool"] == said.tool), None)):
                message = f"The case answers `{said.tool}`, and the agent did not wait for that."
                raise ApiError("approval_unknown", message)
            waiting.remove(asked)
            role = asked.get("role") if said.role is None else said.role or None
            given = said.approved, said.arguments, said.reason, said.answer
            decisions[asked["id"]] = Decision(*given, by=role and USER, role=role)
        ids = (call.id for call in self._last.client_calls)
        return Answers(decisions, dict(zip(ids, turn.client_results, strict=False)))


def _extra(feature: Feature) -> str:
    return type(feature).__module__.partition(".server.extras.")[2].partition(".")[0]


def _in_memory(settings: Settings, cache: Any) -> Any:
    store = import_module(".server.stores.memory.store", PACKAGE).MemoryStore
    return store(settings.model_copy(update={"store_url": None}), cache)


async def _nobody(request: Any) -> Caller:
    raise ApiError("forbidden", "No request is served while cases are played.")
