"""The second part of a turn: runs the agent on a private copy of the session."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from ..adapters.contract import Outcome, Recorder, Run
from ..adapters.reply import Reply, encodable
from ..adapters.tool_calls import ToolCalls, result_text
from ..core.errors import TurnCancelledError
from ..core.events import Answers
from ..core.steps import Steps
from ..providers.calls import ModelCalls
from ..sessions.formats import WITHHELD, Record, describe_call
from ..sessions.outline import SPEAKERS
from ..sessions.views import now
from . import approvals, shapes
from .values import Finished, Prepared

HELD = "The reply so far is held until this exchange ends, since the agent may still filter it."


def new_run(prepared: Prepared) -> Run:
    """All that the adapter gets. The lifecycle keeps it, to tell what a failed turn had done."""
    turn, origin, agent = prepared.turn, prepared.origin, prepared.agent
    settings = agent.settings
    snapshot, resumed, steps = origin.snapshot, turn.record.resumed, Steps(prepared.features)
    reply = Reply(turn.publish, resumed, withheld=snapshot.withheld if origin.pause else ())
    # Should a framework go back to a settled call, it gets that result and does not run.
    spent = snapshot.spent | {f"{call.tool} {call.id}": text for call, text in origin.settled}
    answers = prepared.input if isinstance(prepared.input, Answers) else Answers()
    tool_calls = ToolCalls(answers, resumed, spent, steps, agent.approvers)

    def think(text: str) -> None:
        if settings.show_reasoning:
            turn.on_loop(reply.think, text)

    def progress(message: str, call_id: str) -> None:
        turn.progress.report(call_id or tool_calls.current(), message)

    def hold(filters: Sequence[str]) -> None:
        agent.hold(reply, filters)

    hold(agent.adapter.filters)
    recorder = next((each for each in prepared.features if isinstance(each, Recorder)), None)
    model_calls = ModelCalls(
        settings,
        turn.key,
        prepared.window,
        steps=steps,
        usage=turn.record.usage,
        media=prepared.attachments.media,
        stop=turn.stop_soon,
        think=think,
        exchange=prepared.exchange,
        record=recorder.tape if recorder else None,
        background=turn.background,
    )
    return Run(
        state=snapshot.native,
        seed=origin.seed,
        input=prepared.input,
        instructions=prepared.request.instructions,
        tools=prepared.tools,
        history_turns=prepared.window.length(settings),
        reply=reply,
        model_calls=model_calls,
        tool_calls=tool_calls,
        progress=progress,
        hold=hold,
        settled=origin.settled,
        recorder=recorder,
    )


async def execute(prepared: Prepared, run: Run) -> Finished:
    turn, snapshot, window = prepared.turn, prepared.origin.snapshot, prepared.window
    agent = prepared.agent
    context = replace(
        prepared.context(),
        progress=lambda message: run.progress(message, ""),
        _attach=lambda file: prepared.attachments.attach(file, window),
        _approver=lambda: run.tool_calls.approver(turn.key.user),
    )
    if run.recorder:
        context = run.recorder.begin(run, context)
    try:
        outcome = await agent.run(run, context)
    except BaseException:  # the framework or a blocking tool may still be running
        run.model_calls.refusal = run.model_calls.refusal or turn.error or TurnCancelledError()
        run.tool_calls.is_closed = True
        raise
    finally:
        run.tool_calls.end_steps()
    withholds = outcome.waiting and outcome.unfiltered and run.reply.unjudged
    withheld = run.reply.withhold() if withholds else []
    if outcome.questions and any("text" in item for item in withheld):
        run.model_calls.warnings.add(HELD)
    record = _record(turn.record, run, outcome)
    turn.seal()
    if turn.error:
        raise turn.error
    record.shape, record.at = shapes.shape_of(turn.feed.events), now()
    window.add_events(record.events, agent.settings.max_tool_result_bytes)
    if not record.paused:
        window.end_exchange(run.model_calls.filtered)
    spent = run.tool_calls.spent if record.paused else {}
    after = replace(snapshot, native=outcome.state, window=window, spent=spent, withheld=withheld)
    return Finished(prepared, record, after)


def started_calls(record: Record, run: Run) -> list[dict[str, Any]]:
    """For the error of a turn that has failed."""
    waiting = {call.id for call in (*record.approvals.values(), *record.client_calls)}
    ran = run.tool_calls.started - waiting
    so_far = Record(resumed=record.resumed, events=run.reply.recorded())
    calls = [(call, result) for call, result in so_far.calls() if call.id in ran]
    if run.reply.unjudged:  # which tools ran is all that no filter could object to
        return [describe_call(call, arguments={}, result=text and WITHHELD) for call, text in calls]
    return [describe_call(call, result=result) for call, result in calls]


def _record(record: Record, run: Run, outcome: Outcome) -> Record:
    """Lets the rest of the reply go out, and adds it to the record that the turn began with."""
    reply, calls = run.reply, run.model_calls
    answer = reply.close()
    output = encodable(to_jsonable_python(outcome.output, fallback=str))
    if not (outcome.waiting or output is None or reply.has_text):
        reply.end(result_text(output))  # most clients show nothing but text
    for call in outcome.waiting:
        reply.call(call)
    record.events, record.finish_reason = reply.recorded(), calls.finish
    if speakers := reply.speakers():
        record.notes = record.notes | {SPEAKERS: speakers}
    record.warnings += sorted(calls.warnings.difference(record.warnings))
    approvals.pause(record, outcome, run.client_tools)
    output = answer if output is None else output
    if output != record.text and not record.paused:
        record.output = output
    return record
