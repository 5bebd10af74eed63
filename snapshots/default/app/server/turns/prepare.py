"""The first part of a turn: checks the request, and loads all that the agent will run on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..adapters.contract import ExternalTool
from ..core.errors import UnreadableStateError
from ..core.events import Answers, Prompt
from ..sessions.formats import Record
from ..sessions.views import HeldSession, now
from ..window.request import DROPPED
from ..window.window import Entry, Window
from . import approvals, checks, origins, resumes
from .agent import Agent
from .attachments import Attachments
from .origins import Origin
from .turn import Turn
from .values import Feature, Prepared, Replay, TurnRequest


async def prepare(
    session: HeldSession,
    turn: Turn,
    request: TurnRequest,
    agent: Agent,
    features: Sequence[Feature],
    unreadable: UnreadableStateError | None = None,
) -> Prepared | Replay:
    """With `unreadable`, the agent has found that it cannot go on from the snapshot."""
    head, settings, framework = session.head, agent.settings, agent.adapter.framework
    parent = head.tip if request.parent is None else request.parent
    if not unreadable:
        if answered := checks.answered_by(head, request, turn.background):
            return Replay(*await session.records([answered]))
        checks.check(session, request, parent, settings)
    try:
        if unreadable:
            raise unreadable
        origin = await origins.load(session, parent, framework, request.seed)
    except UnreadableStateError as error:
        request = replace(request, input=request.words or request.input)
        origin = await _recovered(session, parent, request, agent, error)
    features = [*request.features, *features]
    if origin.pause:
        for feature in features:
            request = await feature.review(session, turn, request, origin.pause)
    given = approvals.match(origin.pause or Record(), request)
    if isinstance(given, Prompt):
        agent.adapter.check_input(given)
    if origin.pause and isinstance(given, Prompt):  # in place of the results of the client's tools
        with turn.uninterrupted():
            await resumes.pass_over(session, origin.pause, origin.snapshot)
        origin = await origins.load(session, origin.turn, framework)
    resumed = []
    if origin.pause and isinstance(given, Answers):
        resumed = approvals.resumed(origin.pause, given)
    record = turn.open_record(
        turn=head.turn + 1,
        parent=origin.turn,
        seed=[] if origin.turn else origin.seed,
        prompt=given.typed if isinstance(given, Prompt) else None,
        resumed=resumed,
        notes=request.notes,
        warnings=[*origin.warnings],
    )
    attachments = Attachments(session, record)
    if isinstance(given, Prompt):
        attachments.accept(given.files, request.labelled if record.seed else ())
    window = await _window(session, origin, attachments)
    window.model = agent.project.model_name
    if isinstance(given, Prompt):
        budget = window.storage_budget(session.max_bytes, head.fixed_size, origin.snapshots.size)
        record.warnings += [DROPPED] if window.begin(given.text, settings, budget) else []
    files = await attachments.load(window, given, request.labelled)
    prepared = Prepared(turn, request, agent, given, origin, window, attachments, files, features)
    for feature in features:
        prepared = await feature.prepare(session, prepared)
    tools = [*prepared.tools, *_client_tools(request, origin.pause)]
    if tools:
        agent.adapter.check_tools(tools)
    if origin.pause and isinstance(said := request.input, Answers):
        approvals.check_edits(origin.pause, said.decisions, partial(agent.parameters, tools))
    return replace(prepared, tools=tools)


async def _recovered(
    session: HeldSession, turn: int, request: TurnRequest, agent: Agent, error: UnreadableStateError
) -> Origin:
    if agent.settings.on_unreadable_state != "recover":
        raise error
    if isinstance(request.input, Answers):
        error.message = "The paused turn cannot be resumed. Send a new prompt to go on without it."
        raise error
    origin = await origins.from_text(session, turn, agent.adapter.framework)
    session.head.set_aside = sorted({*session.head.set_aside, turn})
    return origin


def _client_tools(request: TurnRequest, pause: Record | None) -> list[ExternalTool]:
    offered = list(request.client_tools)
    # A client may send a result without describing the tool again.
    waiting = {call.tool for call in pause.client_calls} if pause else set()
    for name in sorted(waiting - {tool.name for tool in offered}):
        offered.append(ExternalTool(name, name, {"type": "object", "properties": {}}))
    return offered


async def _window(session: HeldSession, origin: Origin, attachments: Attachments) -> Window:
    snapshot, failure = origin.snapshot, session.head.last_error
    window = Window(vetted=snapshot.native is None)
    if snapshot.window is not None:
        window = snapshot.window
    elif snapshot.native is None:
        window.add_text(origin.seed, attachments.sizes)
        window.is_from_client = True
    else:  # as in format 1
        for record in await session.conversation(origin.turn):
            window.add_text(record.seed, {})
            if record.prompt is not None or not window.turns:  # its prompt's turn may have expired
                window.turns.append(Entry.of(record.prompt or ""))
            window.add_events(record.events)
    window.follows_block = bool(failure and failure.code == "guardrail_tripped")
    window.follows_failure = bool(failure and failure.code == "turn_failed")
    if failure and failure.code == "provider_busy":
        window.follows_throttling = now() - failure.at > 60 * 1_000_000
    return window
